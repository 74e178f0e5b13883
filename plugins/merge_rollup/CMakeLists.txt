tamp_library(merge_rollup HOT PUBLIC tamp_plugin PRIVATE tamp_columnar)
