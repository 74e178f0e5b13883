tamp_library(catalog PUBLIC tamp_metastore tamp_plugin)
