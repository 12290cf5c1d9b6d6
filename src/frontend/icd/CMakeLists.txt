# pdlb's OpenCL platform. It is loaded into other people's programs, and so brings no library with it.
add_library(pdlb-icd MODULE
    connection.cpp contexts.cpp devices.cpp direct_route.cpp dispatch.cpp events.cpp image_commands.cpp images.cpp
    kernels.cpp memory.cpp ordering.cpp programs.cpp transfers.cpp unsupported.cpp
    ${PROJECT_SOURCE_DIR}/src/support/settings.cpp)
pdlb_source_settings(pdlb-icd)
target_include_directories(pdlb-icd SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(pdlb-icd PRIVATE pdlb_channel Threads::Threads ${CMAKE_DL_LIBS})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(pdlb-icd PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
if(NOT PDLB_SANITIZE)
    target_link_options(pdlb-icd PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
endif()
set_target_properties(pdlb-icd PROPERTIES LINK_DEPENDS ${exports})
add_dependencies(pdlb-service pdlb-icd)
