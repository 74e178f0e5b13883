tamp_library(test_support PUBLIC tamp_model tamp_deepstore GTest::gmock)
set_source_files_properties(files.cc PROPERTIES COMPILE_DEFINITIONS TAMP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
