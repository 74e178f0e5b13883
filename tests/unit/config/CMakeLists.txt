tamp_test(config tamp_model)
