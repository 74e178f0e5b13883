tamp_test(stream_ingest tamp_stream_ingest tamp_stream tamp_keys tamp_columnar)
target_sources(stream_ingest_test PRIVATE ../columnar/tables.cc)
