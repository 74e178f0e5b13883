tamp_library(minor_compaction HOT PUBLIC tamp_plugin PRIVATE tamp_keys tamp_columnar)
