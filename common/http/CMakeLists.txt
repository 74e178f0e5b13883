tamp_library(http PUBLIC tamp_base PRIVATE Boost::headers cpprestsdk::cpprest OpenSSL::SSL)
