tamp_library(fuzz_targets PUBLIC tamp_catalog tamp_http)

if(TAMP_SANITIZE MATCHES "fuzzer")
  add_executable(fuzz entry.cc)
  target_link_libraries(fuzz PRIVATE tamp_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
