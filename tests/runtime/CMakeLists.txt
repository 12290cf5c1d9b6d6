pdlb_test(runtime SOURCES dependency_graph_test.cpp local_executor_test.cpp prefetcher_test.cpp fusion_test.cpp split_choice_test.cpp
          USES pdlb_runtime RUNS pdlb-features)
