# Also a project of its own, against an installed pdlb: cmake -S examples -B examples/build
cmake_minimum_required(VERSION 3.25)
project(pdlb_examples LANGUAGES C CXX)

if(NOT TARGET pdlb::pdlb)
    find_package(pdlb 0.1 REQUIRED)
endif()
find_package(Threads REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(saxpy-c saxpy.c)
add_executable(saxpy-cpp saxpy.cpp)
add_executable(pipeline pipeline.cpp)
add_executable(service service.cpp)
foreach(example saxpy-c saxpy-cpp pipeline service)
    target_link_libraries(${example} PRIVATE pdlb::pdlb Threads::Threads)
endforeach()
