pdlb_test(opencl SOURCES compiler_pool_test.cpp opencl_test.cpp staging_test.cpp USES pdlb_opencl RUNS pdlb-worker)
add_dependencies(opencl_test fake_driver)
