tamp_library(minion PUBLIC tamp_catalog tamp_http tamp_metrics PRIVATE tamp_delta tamp_keys tamp_s3 ${CMAKE_DL_LIBS})
