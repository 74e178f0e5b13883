tamp_library(stream_join HOT PUBLIC tamp_plugin PRIVATE tamp_intake tamp_keys RocksDB::rocksdb-shared)
