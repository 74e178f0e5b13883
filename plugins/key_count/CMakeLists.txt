tamp_library(key_count HOT PUBLIC tamp_plugin PRIVATE tamp_keys tamp_columnar)
