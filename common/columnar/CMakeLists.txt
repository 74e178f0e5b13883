tamp_library(columnar HOT PUBLIC tamp_model tamp_deepstore tamp_arrow PRIVATE simdjson::simdjson)
