# A build with a sanitizer can take the program of an ordinary build, which saves compiling it and starts faster.
if(PDLB_FEATURES_PROGRAM)
    add_executable(pdlb-features IMPORTED GLOBAL)
    set_target_properties(pdlb-features PROPERTIES IMPORTED_LOCATION ${PDLB_FEATURES_PROGRAM})
    file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    file(CREATE_LINK ${PDLB_FEATURES_PROGRAM} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pdlb-features SYMBOLIC)
    return()
endif()

# llvm-config rather than ClangConfig.cmake, which fails unless every one of Clang's tools is installed.
find_program(PDLB_LLVM_CONFIG NAMES llvm-config-16 llvm-config-17 llvm-config-18 llvm-config-19 llvm-config
    DOC "The llvm-config of the Clang and LLVM that pdlb-features links")
if(PDLB_LLVM_CONFIG)
    execute_process(COMMAND ${PDLB_LLVM_CONFIG} --version --includedir --libdir OUTPUT_VARIABLE answers)
    if(answers MATCHES "^(1[6-9])[^\n]*\n([^\n]+)\n([^\n]+)")
        set(llvm_major ${CMAKE_MATCH_1})
        set(llvm_includes ${CMAKE_MATCH_2})
        set(llvm_libraries ${CMAKE_MATCH_3})
        find_library(llvm_library NAMES LLVM-${llvm_major} LLVM PATHS ${llvm_libraries} NO_DEFAULT_PATH NO_CACHE)
        find_library(clang_library clang-cpp PATHS ${llvm_libraries} NO_DEFAULT_PATH NO_CACHE)
        find_path(opencl_headers opencl-c-base.h
            PATHS ${llvm_libraries}/clang/${llvm_major}/include ${llvm_libraries}/../lib/clang/${llvm_major}/include
            NO_DEFAULT_PATH NO_CACHE)
    endif()
endif()
if(NOT (llvm_library AND clang_library AND opencl_headers AND EXISTS ${llvm_includes}/clang/Tooling/Tooling.h))
    message(STATUS "Leaving out pdlb-features, so predictions will be coarser: it needs Clang and LLVM 16 to 19 "
                   "(llvm-16-dev, libclang-16-dev, libclang-cpp16-dev)")
    return()
endif()

add_library(pdlb_clang INTERFACE)
target_link_libraries(pdlb_clang INTERFACE ${clang_library} ${llvm_library})
target_include_directories(pdlb_clang SYSTEM INTERFACE ${llvm_includes})

pdlb_part(features
    SOURCES alternating_loops.cpp analyze_program.cpp bounds_builder.cpp builtin_terms.cpp builtins.cpp call_graph.cpp
            clang_invocation.cpp compile.cpp declarations.cpp dense_store.cpp expand_macros.cpp launch_use.cpp
            memory_use.cpp operation_costs.cpp private_variables.cpp range_builder.cpp range_facts.cpp range_loops.cpp range_sums.cpp
            recurrence_terms.cpp resolve.cpp rounding.cpp short_loops.cpp simplify.cpp static_counts.cpp
            struct_copies.cpp term_builder.cpp tuning_facts.cpp value_terms.cpp work_builder.cpp
    USES pdlb_analysis pdlb_clang)
# Under AddressSanitizer, LLVM's inline allocators would poison memory that its uninstrumented library then hands out.
target_compile_options(pdlb_features PRIVATE -U__SANITIZE_ADDRESS__)
pdlb_embed(pdlb_features kernel::opencl_headers ${opencl_headers} opencl-c-base.h)
