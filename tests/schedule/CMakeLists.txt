pdlb_test(schedule SOURCES policies_test.cpp properties_test.cpp scheduler_test.cpp USES pdlb_simulate)
