pdlb_test(base SOURCES base_test.cpp host_limits_test.cpp USES pdlb_base)
