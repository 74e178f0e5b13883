tamp_test(cli tamp_cli)
