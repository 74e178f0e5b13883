tamp_library(stream_ingest HOT PUBLIC tamp_plugin PRIVATE tamp_stream tamp_keys tamp_columnar simdjson::simdjson)
