pdlb_test(search SOURCES search_test.cpp USES pdlb_tuning)
