pdlb_python_test(files files_test.py)
if(TEST files)
    set_tests_properties(files PROPERTIES SKIP_RETURN_CODE 77)
endif()
