pdlb_test(report SOURCES page_test.cpp progress_test.cpp report_test.cpp USES pdlb_report)
