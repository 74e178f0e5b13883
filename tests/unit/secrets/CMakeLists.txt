tamp_test(secrets tamp_controller)
