pdlb_test(report SOURCES report_test.cpp USES pdlb_report)
