tamp_test(planning tamp_merge_rollup)
