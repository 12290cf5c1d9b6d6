# A C project that takes pdlb in. Configuring it fails if anything of pdlb's leaks.
cmake_minimum_required(VERSION 3.25)
project(parent VERSION 1 LANGUAGES C)

include(FetchContent)
FetchContent_Declare(pdlb SOURCE_DIR ${PROJECT_SOURCE_DIR}/../../../..)
FetchContent_MakeAvailable(pdlb)

add_executable(app ${pdlb_SOURCE_DIR}/examples/saxpy.c)
target_link_libraries(app PRIVATE pdlb::pdlb)

foreach(name CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_CXX_COMPILER_LAUNCHER CMAKE_MODULE_PATH CMAKE_INSTALL_LIBDIR
        CMAKE_POSITION_INDEPENDENT_CODE CMAKE_RUNTIME_OUTPUT_DIRECTORY BUILD_TESTING CPACK_BINARY_TGZ)
    if(${name})
        message(SEND_ERROR "pdlb has set ${name}")
    endif()
endforeach()

function(check_targets folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target ${targets})
        if(NOT target MATCHES "^pdlb(-features|-files|-icd|-service|-worker|_.*)?$" OR target MATCHES "test|train|compare")
            message(SEND_ERROR "pdlb has added the target ${target}")
        endif()
    endforeach()
    get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(inner ${folders})
        check_targets(${inner})
    endforeach()
endfunction()
check_targets(${pdlb_SOURCE_DIR})
