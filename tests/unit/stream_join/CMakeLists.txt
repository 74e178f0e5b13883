tamp_test(stream_join tamp_stream_join tamp_intake RocksDB::rocksdb-shared)
target_sources(stream_join_test PRIVATE ../columnar/tables.cc)
