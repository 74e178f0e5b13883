tamp_test(base tamp_base tamp_deepstore)
