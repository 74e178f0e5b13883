tamp_library(stream_ingest HOT PUBLIC tamp_plugin PRIVATE tamp_intake tamp_keys)
