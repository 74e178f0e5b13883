tamp_library(metastore PUBLIC tamp_base PRIVATE RocksDB::rocksdb-shared ${TAMP_ZOOKEEPER})
