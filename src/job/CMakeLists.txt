pdlb_part(job
    SOURCES arguments.cpp data_type.cpp images.cpp profile.cpp program.cpp
            source_lines.cpp sources.cpp step_checks.cpp steps.cpp struct_layout.cpp
    USES pdlb_support)
