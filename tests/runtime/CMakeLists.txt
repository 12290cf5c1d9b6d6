pdlb_test(runtime
    SOURCES data_store_test.cpp fusion_test.cpp local_executor_test.cpp machine_probe_test.cpp prefetcher_test.cpp
            split_choice_test.cpp starts_test.cpp ../kernel/rewrite/partition_test.cpp
    USES pdlb_runtime
    RUNS pdlb-features pdlb-worker)
