tamp_library(delta PUBLIC tamp_model tamp_deepstore PRIVATE tamp_columnar)
