tamp_test(s3 tamp_s3)
