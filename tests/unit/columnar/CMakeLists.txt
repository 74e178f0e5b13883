tamp_test(columnar tamp_columnar)
