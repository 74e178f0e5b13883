tamp_test(undelete tamp_controller)
