if(NOT PDLB_BUILD_FUZZERS)
    return()
endif()

# README.md in this folder says how to build and run them.
function(pdlb_fuzzer name part)
    add_executable(fuzz_${name} ${name}_fuzzer.cpp)
    target_link_libraries(fuzz_${name} PRIVATE ${part})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

pdlb_fuzzer(array_file pdlb_formats)
pdlb_fuzzer(job_file pdlb_jobfile)
pdlb_fuzzer(messages pdlb_service)
foreach(part support job formats jobfile channel service)
    target_compile_options(pdlb_${part} PRIVATE -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endforeach()
