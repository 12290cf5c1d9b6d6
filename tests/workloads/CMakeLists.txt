pdlb_test(workloads SOURCES references.cpp workloads_test.cpp USES pdlb_jobfile pdlb_pool RUNS pdlb-features)
