if(TARGET pdlb-features)
    pdlb_test(features
        SOURCES access_test.cpp analyzed.cpp bounds_test.cpp coarsen_test.cpp command_test.cpp leniency_test.cpp
                loop_test.cpp signature_test.cpp static_features_test.cpp tuning_facts_test.cpp work_test.cpp
        USES pdlb_analysis
        RUNS pdlb-features)
endif()
