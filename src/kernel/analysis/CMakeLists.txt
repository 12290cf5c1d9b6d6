pdlb_part(analysis
    SOURCES access_patterns.cpp analysis.cpp analysis_json.cpp bounds_prover.cpp evaluator.cpp launch_grid.cpp
            launch_work.cpp program_guards.cpp range_solver.cpp ranges.cpp tally.cpp terms.cpp
    USES pdlb_job nlohmann_json::nlohmann_json)
