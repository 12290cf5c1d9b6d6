pdlb_test(opencl SOURCES opencl_test.cpp staging_test.cpp USES pdlb_opencl RUNS fake_driver)
