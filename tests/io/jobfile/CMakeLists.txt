pdlb_test(jobfile
    SOURCES buffers_test.cpp command_test.cpp expression_test.cpp loading_test.cpp steps_test.cpp table_test.cpp use_test.cpp
    USES pdlb_jobfile pdlb_rewrite)
