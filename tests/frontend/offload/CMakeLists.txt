pdlb_test(offload SOURCES choice_test.cpp USES pdlb_offload)
