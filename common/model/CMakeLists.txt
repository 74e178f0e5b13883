tamp_library(model PUBLIC tamp_base PRIVATE ${TAMP_CCTZ})
