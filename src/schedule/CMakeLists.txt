pdlb_part(schedule
    SOURCES auto_policy.cpp baseline_policies.cpp batching.cpp board.cpp lead_policy.cpp load.cpp lower_bound.cpp
            outlook.cpp policy.cpp ratio_policy.cpp scheduler.cpp
    USES pdlb_job)
