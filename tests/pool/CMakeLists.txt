pdlb_test(pool SOURCES dependency_graph_test.cpp engine_test.cpp head_start_test.cpp merging_test.cpp split_choice_test.cpp
          USES pdlb_pool RUNS pdlb-features)
