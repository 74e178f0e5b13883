# Not tamp_library, which would take entry.cc too and so define libFuzzer's entry point twice.
add_library(tamp_fuzz_targets STATIC targets.cc)
target_link_libraries(tamp_fuzz_targets PUBLIC tamp_catalog tamp_http)

if(TAMP_SANITIZE MATCHES "fuzzer")
  add_executable(fuzz entry.cc)
  target_link_libraries(fuzz PRIVATE tamp_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
