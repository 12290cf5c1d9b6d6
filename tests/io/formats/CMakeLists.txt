pdlb_test(formats SOURCES csv_test.cpp known_format_test.cpp npy_test.cpp number_table_test.cpp picture_test.cpp png_test.cpp random_test.cpp USES pdlb_formats)
