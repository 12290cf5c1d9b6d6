pdlb_part(analysis
    SOURCES access_patterns.cpp analysis.cpp analysis_json.cpp evaluator.cpp launch_grid.cpp launch_work.cpp tally.cpp
            terms.cpp
    USES pdlb_job nlohmann_json::nlohmann_json)
