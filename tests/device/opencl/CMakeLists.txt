pdlb_test(opencl SOURCES opencl_test.cpp staging_test.cpp USES pdlb_opencl RUNS pdlb-worker)
add_dependencies(opencl_test fake_driver)
