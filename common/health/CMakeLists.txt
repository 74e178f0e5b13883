tamp_library(health PUBLIC tamp_base tamp_metrics PRIVATE tamp_http)
