tamp_library(minor_compaction PUBLIC tamp_plugin PRIVATE tamp_keys)
