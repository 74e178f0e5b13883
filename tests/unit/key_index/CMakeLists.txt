tamp_test(key_index tamp_file_ingest tamp_keys tamp_columnar)
target_sources(key_index_test PRIVATE ../columnar/tables.cc)
