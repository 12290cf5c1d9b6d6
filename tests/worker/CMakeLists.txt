pdlb_test(worker
    SOURCES client_copies_test.cpp executor_test.cpp recovery_policy_test.cpp session_test.cpp
    USES pdlb_worker_client pdlb_worker_server
    RUNS pdlb-features pdlb-worker)
