pdlb_part(job
    SOURCES data_type.cpp profile.cpp program.cpp source_lines.cpp step_checks.cpp
    USES pdlb_base)
