tamp_library(init PUBLIC tamp_columnar)
