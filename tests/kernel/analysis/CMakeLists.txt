pdlb_test(analysis SOURCES analysis_json_test.cpp analyzer_test.cpp launch_grid_test.cpp ranges_test.cpp
    USES pdlb_analysis)
