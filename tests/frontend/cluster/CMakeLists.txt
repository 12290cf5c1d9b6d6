if(NOT TARGET pdlb-cluster)
    return()
endif()
pdlb_test(cluster SOURCES host_share_test.cpp job_groups_test.cpp USES pdlb_cluster)

# Under the sanitizers, only the runs that between them take most paths.
if(PDLB_PYTHON AND MPIEXEC_EXECUTABLE)
    set(cases "")
    if(PDLB_SANITIZE)
        set(cases Faults.test_a_crash_fails_alone_and_skips_its_followers_on_any_rank Faults.test_a_killed_rank)
    endif()
    add_test(NAME ranks COMMAND ${PDLB_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/ranks_test.py --verbose ${cases})
    set(environment PDLB_BINARY_DIR=${PROJECT_BINARY_DIR} PDLB_MPIRUN=${MPIEXEC_EXECUTABLE}
        POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/pocl-cache ASAN_OPTIONS=detect_leaks=0)  # Open MPI leaks.
    set_tests_properties(ranks PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")

    set(cases "")
    if(PDLB_SANITIZE)
        set(cases Links.test_the_ranks_link_drops)
    endif()
    add_test(NAME cluster_hosts COMMAND ${PDLB_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/hosts_test.py --verbose ${cases})
    set_tests_properties(cluster_hosts PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endif()
