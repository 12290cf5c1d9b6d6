find_package(GTest QUIET)
if(NOT TARGET GTest::gmock)
    message(STATUS "Leaving out the tests: they need GoogleTest and GoogleMock (libgtest-dev, libgmock-dev)")
    return()
endif()

# Tests need no optimisation, and compile several times faster without it.
add_compile_options(-O0)
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})

add_library(pdlb_test_support STATIC common/main.cpp common/scratch.cpp)
target_link_libraries(pdlb_test_support PUBLIC pdlb_support GTest::gmock)
target_compile_definitions(pdlb_test_support PUBLIC
    PDLB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PDLB_BINARY_DIR="${PROJECT_BINARY_DIR}")

# pdlb_test(NAME SOURCES files... USES targets... [RUNS programs...]): the test program NAME_test.
function(pdlb_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;RUNS")
    add_executable(${name}_test ${arg_SOURCES})
    target_link_libraries(${name}_test PRIVATE ${arg_USES} pdlb_test_support)
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    foreach(program ${arg_RUNS})
        if(TARGET ${program})
            add_dependencies(${name}_test ${program})
        endif()
    endforeach()
    add_test(NAME ${name} COMMAND ${name}_test)
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# The first python3 on the PATH that has NumPy, which need not be the first of all.
function(pdlb_has_numpy result python)
    execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(NOT status EQUAL 0)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()
find_program(PDLB_PYTHON python3 VALIDATOR pdlb_has_numpy DOC "A Python with NumPy, for the tests")
if(NOT PDLB_PYTHON OR NOT TARGET pdlb-python)
    set(PDLB_PYTHON "")
    message(STATUS "Leaving out the tests of Python, installing and the manual: they need python3-numpy and python3-dev")
endif()

# pdlb_python_test(NAME FILE): runs the unittest cases of FILE. A sanitized library loads only into sanitized programs.
function(pdlb_python_test name file)
    if(PDLB_PYTHON AND NOT PDLB_SANITIZE)
        add_test(NAME ${name} COMMAND ${PDLB_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} --verbose)
        set(environment PDLB_BINARY_DIR=${PROJECT_BINARY_DIR}
            PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/common
            POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/pocl-cache)
        set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
    endif()
endfunction()

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(list ${test_lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
