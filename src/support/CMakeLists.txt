pdlb_part(support
    SOURCES child_process.cpp digest.cpp file_identity.cpp files.cpp home.cpp host_limits.cpp sysfs.cpp text.cpp
    USES fmt::fmt PkgConfig::pdlb_xxhash Threads::Threads ${CMAKE_DL_LIBS})
