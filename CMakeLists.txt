cmake_minimum_required(VERSION 3.25)
project(pdlb VERSION 0.1.0 DESCRIPTION "Runs a pool of OpenCL jobs on the CPU and GPUs at once" LANGUAGES C CXX)

# Inside another project, only the library and the programs that it starts are built.
include(CMakeDependentOption)
option(PDLB_BUILD_COMMANDS "Build pdlb-run, pdlb-cluster and pdlb-sim" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(PDLB_BUILD_TRAINING "Build pdlb-train" ${PROJECT_IS_TOP_LEVEL} PDLB_BUILD_COMMANDS OFF)
cmake_dependent_option(PDLB_BUILD_BENCHMARKS "Build pdlb-bench" ${PROJECT_IS_TOP_LEVEL} PDLB_BUILD_COMMANDS OFF)
cmake_dependent_option(PDLB_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL} PDLB_BUILD_COMMANDS OFF)
option(PDLB_BUILD_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(PDLB_INSTALL "Add pdlb to what `cmake --install` installs" ${PROJECT_IS_TOP_LEVEL})
option(PDLB_WARNINGS_AS_ERRORS "Treat warnings in the source as errors" OFF)
option(PDLB_UNITY_BUILD "Compile each part as one file, which is several times quicker from scratch" ON)
set(PDLB_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

include(cmake/Dependencies.cmake)
include(cmake/Parts.cmake)
include(cmake/Embed.cmake)

# Each part may use only parts that stand before it.
set(parts support job io/formats io/jobfile kernel/rewrite kernel/analysis kernel/tuning kernel/features kernel/guard
    kernel/phases kernel/coarsen predict schedule schedule/simulate device/opencl runtime worker io/containers report
    frontend/icd frontend/offload frontend/api)
if(PDLB_BUILD_COMMANDS)
    list(APPEND parts schedule/sharing device/energy frontend/init frontend/run frontend/cluster frontend/sim
        frontend/cc/polyhedral frontend/cc/compiler)
endif()
if(PDLB_BUILD_TRAINING)
    list(APPEND parts frontend/train)
endif()
foreach(part ${parts})
    add_subdirectory(src/${part})
endforeach()

if(PDLB_INSTALL)
    include(cmake/Install.cmake)
endif()
if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(src/frontend/python)
    add_subdirectory(python)
    include(cmake/Package.cmake)
endif()

if(PDLB_BUILD_BENCHMARKS)
    add_subdirectory(benchmarks)
endif()

if(PDLB_BUILD_TESTS)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
endif()
