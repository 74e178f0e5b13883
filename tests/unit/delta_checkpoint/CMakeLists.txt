# Apart from delta_test, whose unoptimised copies of the JSON templates would take the place of the libraries' own.
tamp_test(delta_checkpoint tamp_delta tamp_catalog tamp_columnar)
