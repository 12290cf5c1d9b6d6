cmake_minimum_required(VERSION 3.25)
project(pdlb VERSION 0.1.0 DESCRIPTION "Runs a pool of OpenCL jobs on the CPU and GPUs at once" LANGUAGES C CXX)

option(PDLB_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PDLB_BUILD_BENCHMARKS "Build pdlb-bench and the examples" ${PROJECT_IS_TOP_LEVEL})
option(PDLB_BUILD_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(PDLB_WARNINGS_AS_ERRORS "Treat warnings in the source as errors" OFF)
set(PDLB_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Parts)
include(Embed)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)

# Each part may use only parts that stand before it.
foreach(part base job analysis features schedule simulate predict opencl pool formats jobfile report replay supervise api train)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${part}/CMakeLists.txt)
        add_subdirectory(src/${part})
    endif()
endforeach()

if(PDLB_BUILD_BENCHMARKS)
    add_subdirectory(benchmarks)
endif()

if(PDLB_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
