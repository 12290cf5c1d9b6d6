find_package(OpenCL REQUIRED)
pdlb_test(api SOURCES job_test.cpp pool_test.cpp USES pdlb::pdlb OpenCL::OpenCL RUNS pdlb-features)
