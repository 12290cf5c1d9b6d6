pdlb_test(differential SOURCES differential_test.cpp USES pdlb_runtime RUNS pdlb-features)
pdlb_python_test(kernels kernels_test.py)
pdlb_python_test(guards guards_test.py)
pdlb_python_test(strays strays_test.py)
