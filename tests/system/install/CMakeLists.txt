if(PDLB_INSTALL)
    pdlb_python_test(install install_test.py)
    pdlb_python_test(manual manual_test.py)
endif()
