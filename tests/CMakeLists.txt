find_package(GTest REQUIRED)

# Tests need no optimisation, and compile several times faster without it.
add_compile_options(-O0)
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})

add_library(pdlb_test_support STATIC support/main.cpp support/scratch.cpp)
target_link_libraries(pdlb_test_support PUBLIC pdlb_base GTest::gmock)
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

file(GLOB test_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${test_lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
