# One program for ctest, so that MinIO starts once.
add_executable(deepstore_test contract_test.cc)
target_link_libraries(deepstore_test PRIVATE tamp_s3 tamp_test_support GTest::gmock_main)
target_compile_options(deepstore_test PRIVATE -O0)
set_target_properties(deepstore_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME DeepStoreContract COMMAND deepstore_test)
set_tests_properties(DeepStoreContract PROPERTIES LABELS servers TIMEOUT 300 ENVIRONMENT AWS_EC2_METADATA_DISABLED=true)
