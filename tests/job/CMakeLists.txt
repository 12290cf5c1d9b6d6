pdlb_test(job SOURCES data_type_test.cpp profile_test.cpp program_test.cpp USES pdlb_job)
