pdlb_part(init
    SOURCES build_guess.cpp job_text.cpp launch_guess.cpp launch_space.cpp reach.cpp source_outline.cpp starter.cpp
    USES pdlb_analysis pdlb_report)
