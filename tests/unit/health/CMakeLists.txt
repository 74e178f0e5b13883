tamp_test(health tamp_health tamp_http)
