pdlb_part(compare
    SOURCES compare/comparison.cpp compare/comparison_report.cpp compare/executor_contender.cpp compare/host_pool.cpp
            compare/plain_contenders.cpp compare/plain_device.cpp
    USES pdlb_runtime pdlb_jobfile nlohmann_json::nlohmann_json)
target_include_directories(pdlb_compare PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
pdlb_embed(pdlb_compare bench::standard_pools ${CMAKE_CURRENT_SOURCE_DIR}/pools large.json small.json tiny.json)

pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
if(starpu_FOUND)
    target_sources(pdlb_compare PRIVATE compare/starpu_contender.cpp)
    target_link_libraries(pdlb_compare PRIVATE PkgConfig::starpu)
else()
    message(STATUS "Leaving the contender starpu out of pdlb-bench: it needs StarPU (libstarpu-dev)")
endif()
target_compile_definitions(pdlb_compare PRIVATE PDLB_HAS_STARPU=$<IF:$<BOOL:${starpu_FOUND}>,true,false>)

pdlb_command(bench USES pdlb_compare)

find_package(OpenCL REQUIRED)
add_executable(minimal-opencl minimal_opencl.cpp)
pdlb_source_settings(minimal-opencl)
target_link_libraries(minimal-opencl PRIVATE OpenCL::OpenCL)
set_target_properties(minimal-opencl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(plain-program plain_program.cpp)
pdlb_source_settings(plain-program)
target_link_libraries(plain-program PRIVATE OpenCL::OpenCL)
set_target_properties(plain-program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(plain-images plain_images.cpp plain_png.cpp)
pdlb_source_settings(plain-images)
target_link_libraries(plain-images PRIVATE pdlb_formats pdlb_opencl)
pdlb_embed(plain-images bench::sobel_sources ${PROJECT_SOURCE_DIR}/kernels/image common.cl sobel.cl)
set_target_properties(plain-images PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
