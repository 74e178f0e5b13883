tamp_test(cluster tamp_test_cluster)
