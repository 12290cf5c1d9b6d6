if(NOT PDLB_BUILD_FUZZERS)
    return()
endif()

# docs/limits.md says how to build and run them.
foreach(name array_file job_file)
    add_executable(fuzz_${name} ${name}_fuzzer.cpp)
    target_link_libraries(fuzz_${name} PRIVATE pdlb_jobfile)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
foreach(part base job formats jobfile)
    target_compile_options(pdlb_${part} PRIVATE -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endforeach()
