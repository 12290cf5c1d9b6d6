# How the project's own targets are declared.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_UNITY_BUILD ${PDLB_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # For dependencies outside the system's folders.

# The library looks for pdlb-features in ../bin. A generator expression stops a configuration's name being appended.
set(output_folder ${PROJECT_BINARY_DIR})
if(CMAKE_CONFIGURATION_TYPES)
    string(APPEND output_folder /$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${output_folder}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${output_folder}/lib)

# With no build type, optimise all the same.
add_compile_options($<$<CONFIG:>:-O2>)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    find_program(PDLB_CCACHE ccache)
    if(PDLB_CCACHE)
        set(CMAKE_CXX_COMPILER_LAUNCHER ${PDLB_CCACHE})
    endif()
endif()

if(PDLB_SANITIZE)
    add_compile_options(-fsanitize=${PDLB_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${PDLB_SANITIZE})
endif()

function(pdlb_source_settings target)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_compile_definitions(${target} PRIVATE PDLB_VERSION="${PROJECT_VERSION}")
    # GCC 12 reports -Wrestrict inside std::string's own operators (GCC bug 105329).
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
        $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
        $<$<BOOL:${PDLB_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# pdlb_part(NAME SOURCES files... USES targets...): the static library pdlb_NAME, one folder of src/.
function(pdlb_part name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_library(pdlb_${name} STATIC ${arg_SOURCES})
    pdlb_source_settings(pdlb_${name})
    target_link_libraries(pdlb_${name} PUBLIC ${arg_USES})
endfunction()

# pdlb_command(NAME USES targets...): the program pdlb-NAME, from tools/pdlb-NAME.cpp.
function(pdlb_command name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
    add_executable(pdlb-${name} ${PROJECT_SOURCE_DIR}/tools/pdlb-${name}.cpp)
    pdlb_source_settings(pdlb-${name})
    target_link_libraries(pdlb-${name} PRIVATE ${arg_USES} CLI11::CLI11)
endfunction()
