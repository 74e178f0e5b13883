tamp_library(file_ingest HOT PUBLIC tamp_plugin PRIVATE tamp_keys tamp_columnar)
