pdlb_part(rewrite SOURCES fusion.cpp overwrites.cpp partition.cpp work_group.cpp wrapper.cpp USES pdlb_job)
