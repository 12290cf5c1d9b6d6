pdlb_part(formats
    SOURCES array.cpp array_file.cpp bmp_codec.cpp container_file.cpp container_process.cpp container_protocol.cpp csv.cpp
            exif.cpp file_source.cpp file_stamp.cpp jpeg_codec.cpp known_format.cpp npy.cpp npy_file.cpp number_table.cpp
            parameter_table.cpp picture.cpp picture_file.cpp pixels.cpp png_chunks.cpp png_codec.cpp
            png_filters.cpp random.cpp slice.cpp table_numbers.cpp table_rows.cpp untyped_files.cpp value.cpp
    USES pdlb_channel pdlb_job ${PDLB_CSV_LIBRARY} PkgConfig::pdlb_isal PNG::PNG ZLIB::ZLIB JPEG::JPEG)
target_include_directories(pdlb_formats SYSTEM PRIVATE ${PDLB_STB_HEADERS})
# A fused multiply-add would make random numbers differ between machines.
target_compile_options(pdlb_formats PRIVATE -ffp-contract=off)
