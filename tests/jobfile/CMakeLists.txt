pdlb_test(jobfile SOURCES use_test.cpp USES pdlb_jobfile)
