pdlb_python_test(clients clients_test.py)
