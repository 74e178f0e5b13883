tamp_test(formats tamp_model)
