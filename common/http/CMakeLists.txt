tamp_library(http PUBLIC tamp_base PRIVATE Boost::headers cpprestsdk::cpprest OpenSSL::SSL OpenSSL::Crypto)
# Without this, cpprestsdk defines a macro U() that breaks other headers.
target_compile_definitions(tamp_http PRIVATE _TURN_OFF_PLATFORM_STRING)
