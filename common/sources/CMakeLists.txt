tamp_library(sources PUBLIC tamp_plugin tamp_s3)
