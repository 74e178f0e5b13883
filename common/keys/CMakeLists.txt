tamp_library(keys HOT PUBLIC tamp_plugin PRIVATE tamp_columnar RocksDB::rocksdb-shared)
