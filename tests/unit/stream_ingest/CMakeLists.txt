tamp_test(stream_ingest tamp_file_ingest tamp_stream_ingest tamp_intake tamp_keys)
target_sources(stream_ingest_test PRIVATE ../columnar/tables.cc)
