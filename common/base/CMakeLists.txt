tamp_library(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads PRIVATE spdlog::spdlog)
set_source_files_properties(checksum.cc PROPERTIES COMPILE_OPTIONS -O3)
