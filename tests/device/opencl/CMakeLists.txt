pdlb_test(opencl SOURCES opencl_test.cpp staging_test.cpp USES pdlb_opencl)
add_dependencies(opencl_test fake_driver)
