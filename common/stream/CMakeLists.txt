tamp_library(stream HOT PUBLIC tamp_model PRIVATE ${TAMP_RDKAFKA})
