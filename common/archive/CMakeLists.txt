tamp_library(archive PUBLIC tamp_catalog tamp_delta)
