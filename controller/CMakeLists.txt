tamp_library(controller PUBLIC tamp_catalog tamp_http tamp_metrics)
