tamp_test(export tamp_cli tamp_columnar)
target_sources(export_test PRIVATE ../columnar/tables.cc)
