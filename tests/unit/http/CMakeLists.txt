tamp_test(http tamp_http)
