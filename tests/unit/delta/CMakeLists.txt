tamp_test(delta tamp_delta tamp_catalog tamp_columnar)
target_sources(delta_test PRIVATE ../columnar/tables.cc)
