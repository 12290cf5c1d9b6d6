add_library(pdlb SHARED
    batch.cpp boundary.cpp file_batch.cpp fork_guard.cpp handle.cpp job.cpp job_draft.cpp job_log.cpp job_order.cpp
    nest.cpp pool.cpp program.cpp strided_array.cpp struct_types.cpp)
add_library(pdlb::pdlb ALIAS pdlb)
pdlb_source_settings(pdlb)
target_link_libraries(pdlb PRIVATE pdlb_offload pdlb_report pdlb_worker_client)
target_include_directories(pdlb INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# The condition spares a project that has only C.
target_compile_features(pdlb INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)

# Hidden visibility alone would still export the standard library's templates.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(pdlb PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
set_target_properties(pdlb PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})

# The library runs these.
add_dependencies(pdlb pdlb-service pdlb-worker)
if(TARGET pdlb-features)
    add_dependencies(pdlb pdlb-features)
endif()
