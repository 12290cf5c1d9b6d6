pdlb_part(job
    SOURCES arguments.cpp data_type.cpp division.cpp images.cpp merger.cpp overwrites.cpp profile.cpp program.cpp
            source_lines.cpp sources.cpp step_checks.cpp steps.cpp struct_layout.cpp work_group.cpp wrapper.cpp
    USES pdlb_base)
