tamp_library(metrics PUBLIC tamp_base PRIVATE prometheus-cpp::core)
