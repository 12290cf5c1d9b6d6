pdlb_python_test(python python_test.py)
