foreach(library fake_driver no_locks slow_compile slow_exit)
    add_library(${library} MODULE ${library}.c)
    set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
target_link_options(slow_exit PRIVATE LINKER:-soname,libnvidia-ml.so.1)
target_include_directories(fake_driver SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})

pdlb_python_test(hosts hosts_test.py)
pdlb_python_test(endless endless_test.py)
