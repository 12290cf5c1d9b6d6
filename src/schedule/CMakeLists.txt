pdlb_part(schedule
    SOURCES auto_policy.cpp baseline_policies.cpp load.cpp lower_bound.cpp policy.cpp projected_load.cpp
            ratio_policy.cpp run_queues.cpp scheduler.cpp
    USES pdlb_job)
