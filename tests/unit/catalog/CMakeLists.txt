tamp_test(catalog tamp_catalog)
