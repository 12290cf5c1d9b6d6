pdlb_test(base SOURCES base_test.cpp USES pdlb_base)
