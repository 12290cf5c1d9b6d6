pdlb_part(formats
    SOURCES array.cpp array_file.cpp csv.cpp exif.cpp file_stamp.cpp jpeg_codec.cpp known_format.cpp npy.cpp
            number_table.cpp parameter_table.cpp picture.cpp pixels.cpp png_codec.cpp random.cpp table_numbers.cpp
            table_rows.cpp value.cpp
    USES pdlb_job ${PDLB_CSV_LIBRARY} PNG::PNG ZLIB::ZLIB JPEG::JPEG)
# A fused multiply-add would make random numbers differ between machines.
target_compile_options(pdlb_formats PRIVATE -ffp-contract=off)
