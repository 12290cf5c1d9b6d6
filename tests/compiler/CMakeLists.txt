if(TARGET pdlb-cc)
    pdlb_python_test(compiler compiler_test.py)
    pdlb_python_test(random_nests random_nests_test.py)
endif()
