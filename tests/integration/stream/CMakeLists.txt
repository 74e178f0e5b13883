# One program for ctest, so that Kafka starts once.
add_executable(kafka_test client_test.cc kafka_admin.cc)
target_link_libraries(kafka_test PRIVATE tamp_stream ${TAMP_RDKAFKA} tamp_test_support GTest::gmock_main)
target_compile_options(kafka_test PRIVATE -O0)
set_target_properties(kafka_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME KafkaClient COMMAND kafka_test)
set_tests_properties(KafkaClient PROPERTIES LABELS servers TIMEOUT 600)
