tamp_library(intake HOT PUBLIC tamp_plugin tamp_stream tamp_columnar tamp_http)
