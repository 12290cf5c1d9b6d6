pdlb_test(pool SOURCES engine_test.cpp head_start_test.cpp merging_test.cpp split_choice_test.cpp
          USES pdlb_pool RUNS pdlb-features)
