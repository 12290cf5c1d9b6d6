# pdlb._core, the compiled part of the Python package. It keeps to the stable ABI, so one file serves every Python from 3.10.

find_package(Python3 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
    if(SKBUILD)
        message(FATAL_ERROR "pdlb needs this Python's headers. On Debian or Ubuntu:\n  apt install python3-dev")
    endif()
    message(STATUS "Leaving out the Python package: it needs Python's headers (python3-dev)")
    return()
endif()

add_library(pdlb-python MODULE draft.cpp future_queue.cpp memory.cpp module.cpp reach.cpp)
pdlb_source_settings(pdlb-python)
target_link_libraries(pdlb-python PRIVATE pdlb Python3::Module)
target_compile_definitions(pdlb-python PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
# An exiting interpreter unwinds its daemon threads without its lock, so no destructor may run then.
target_compile_options(pdlb-python PRIVATE -fno-exceptions)
set_target_properties(pdlb-python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so INSTALL_RPATH $ORIGIN
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/python/pdlb>)
