tamp_test(key_count tamp_key_count tamp_keys tamp_merge_rollup tamp_columnar)
target_sources(key_count_test PRIVATE ../columnar/tables.cc)
