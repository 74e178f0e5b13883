add_executable(tamp_drill plugin.cc)
target_link_libraries(tamp_drill PRIVATE tamp_main tamp_model)
set_target_properties(tamp_drill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
