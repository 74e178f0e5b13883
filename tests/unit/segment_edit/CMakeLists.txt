tamp_test(segment_edit tamp_segment_edit tamp_columnar tamp_delta)
target_sources(segment_edit_test PRIVATE ../columnar/tables.cc)
