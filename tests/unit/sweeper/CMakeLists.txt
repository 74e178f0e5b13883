tamp_test(sweeper tamp_controller)
