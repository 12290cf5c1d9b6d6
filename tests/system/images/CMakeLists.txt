pdlb_python_test(images images_test.py)
