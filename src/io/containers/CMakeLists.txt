if(PDLB_SANITIZE)
    return()  # Only a Python suite runs it, and those are left out.
endif()
if(PkgConfig_FOUND)
    pkg_search_module(pdlb_hdf5 QUIET IMPORTED_TARGET hdf5-serial>=1.10 hdf5>=1.10)
    pkg_check_modules(pdlb_codecs QUIET IMPORTED_TARGET libtiff-4>=4.5 libzip>=1.7 liblzf)
endif()
if(NOT pdlb_hdf5_FOUND OR NOT pdlb_codecs_FOUND)
    message(STATUS "Leaving out pdlb-files, for HDF5, TIFF and .npz files: it needs HDF5 1.10, libtiff 4.5, "
                   "libzip 1.7, or later ones, and liblzf (libhdf5-dev, libtiff-dev, libzip-dev, liblzf-dev)")
    return()
endif()

pdlb_part(containers
    SOURCES hdf5_dataset.cpp hdf5_library.cpp hdf5_reader.cpp hdf5_writer.cpp npz_reader.cpp npz_writer.cpp server.cpp
            tiff_file.cpp tiff_reader.cpp tiff_writer.cpp
    USES pdlb_formats PkgConfig::pdlb_hdf5 PkgConfig::pdlb_codecs)
pdlb_command(files USES pdlb_containers)
add_dependencies(pdlb-worker pdlb-files)
