tamp_library(s3 PUBLIC tamp_deepstore PRIVATE tamp_columnar tamp_http)
