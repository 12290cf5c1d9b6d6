# StarPU is not built with the sanitizers, and does not pass them.
if(TARGET pdlb-bench AND TARGET pdlb-features AND NOT PDLB_SANITIZE)
    pdlb_test(bench SOURCES bench_test.cpp USES nlohmann_json::nlohmann_json RUNS pdlb-bench pdlb-features)
endif()
