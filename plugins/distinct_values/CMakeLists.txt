tamp_library(distinct_values HOT PUBLIC tamp_plugin PRIVATE tamp_stream tamp_columnar)
