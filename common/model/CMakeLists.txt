tamp_library(model PUBLIC tamp_base PRIVATE ${TAMP_CCTZ} ${TAMP_ROARING} OpenSSL::Crypto)
