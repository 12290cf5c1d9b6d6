pdlb_test(support SOURCES base_test.cpp dependency_graph_test.cpp host_limits_test.cpp log_test.cpp settings_test.cpp USES pdlb_support)
