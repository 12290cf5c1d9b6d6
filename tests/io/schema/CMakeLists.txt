pdlb_python_test(schema schema_test.py)
if(TEST schema)
    set_tests_properties(schema PROPERTIES SKIP_RETURN_CODE 77)
endif()
