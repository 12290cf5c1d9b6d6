pdlb_test(search SOURCES search_test.cpp USES pdlb_tuning)
if(TARGET pdlb-features)
    pdlb_test(variants SOURCES kernel_generator.cpp variants_test.cpp USES pdlb_opencl RUNS pdlb-features)
endif()
