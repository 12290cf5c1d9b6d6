pdlb_python_test(python python_test.py)
pdlb_python_test(python_safety safety_test.py)
pdlb_python_test(python_isolation isolation_test.py)
