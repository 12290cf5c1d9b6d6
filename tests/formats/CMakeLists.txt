pdlb_test(formats SOURCES npy_test.cpp number_table_test.cpp random_test.cpp USES pdlb_formats)
