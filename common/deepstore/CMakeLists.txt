tamp_library(deepstore PUBLIC tamp_base)
