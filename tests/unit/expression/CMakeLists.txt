tamp_test(expression tamp_columnar)
