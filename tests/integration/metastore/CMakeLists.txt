# One program for ctest, so that ZooKeeper starts once.
add_executable(metastore_test contract_test.cc)
target_link_libraries(metastore_test PRIVATE tamp_metastore tamp_test_support GTest::gmock_main)
target_compile_options(metastore_test PRIVATE -O0)
set_target_properties(metastore_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME MetastoreContract COMMAND metastore_test)
set_tests_properties(MetastoreContract PROPERTIES LABELS servers TIMEOUT 300)
