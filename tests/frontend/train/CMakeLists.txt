if(TARGET pdlb-train AND TARGET pdlb-features)
    pdlb_test(train SOURCES command_test.cpp fit_test.cpp USES pdlb_train RUNS pdlb-train pdlb-features pdlb-run)
endif()
