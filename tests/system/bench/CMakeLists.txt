# StarPU is not built with the sanitizers, and does not pass them.
if(TARGET pdlb-bench AND TARGET pdlb-features AND NOT PDLB_SANITIZE)
    pdlb_test(bench SOURCES bench_test.cpp USES nlohmann_json::nlohmann_json RUNS pdlb-bench pdlb-features)
    target_compile_definitions(bench_test PRIVATE PDLB_HAS_STARPU=$<IF:$<BOOL:${starpu_FOUND}>,true,false>)
endif()
