pdlb_test(api
    SOURCES argument_test.cpp c_test.cpp data_test.cpp fork_test.cpp isolation_test.cpp job_test.cpp order_test.cpp
            pool_test.cpp split_test.cpp
    USES pdlb::pdlb OpenCL::OpenCL)

# Each checks its own results.
foreach(example pipeline service)
    add_test(NAME example_${example} COMMAND ${example} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples)
    set(environment PDLB_HOME=${CMAKE_CURRENT_BINARY_DIR}/home POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/pocl-cache
        "POCL_DEVICES=basic pthread")
    set_tests_properties(example_${example} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
endforeach()

if(PDLB_SANITIZE)
    set_target_properties(saxpy-c PROPERTIES LINKER_LANGUAGE CXX)  # The library needs the sanitizers' C++ runtime.
endif()
