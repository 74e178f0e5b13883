tamp_library(plugin PUBLIC tamp_model tamp_deepstore tamp_metrics)
