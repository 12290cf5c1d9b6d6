# OpenCL programs that know nothing of pdlb.
add_executable(sample_program sample_program.cpp)
add_executable(svm_program svm_program.c)
add_executable(opencl_checks opencl_checks.cpp)
foreach(program sample_program svm_program opencl_checks)
    target_link_libraries(${program} PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
if(PDLB_SANITIZE)
    set_target_properties(svm_program PROPERTIES LINKER_LANGUAGE CXX)  # The platform needs the sanitizers' C++ runtime.
endif()
target_link_libraries(opencl_checks PRIVATE GTest::gmock_main)

pdlb_test(service_parts
    SOURCES calls_test.cpp command_history_test.cpp command_queue_test.cpp memory_grants_test.cpp
    USES pdlb_service)

pdlb_test(programs
    SOURCES isolation_test.cpp platform_test.cpp processes_test.cpp
    USES pdlb_worker_client
    RUNS opencl_checks pdlb-features pdlb-service sample_program svm_program)
set_tests_properties(programs PROPERTIES COST 90)

pdlb_python_test(service service_test.py)
