tamp_test(file_ingest tamp_file_ingest tamp_columnar)
target_sources(file_ingest_test PRIVATE ../columnar/tables.cc)
