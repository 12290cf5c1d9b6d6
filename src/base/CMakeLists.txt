pdlb_part(base
    SOURCES digest.cpp file_identity.cpp files.cpp home.cpp host_limits.cpp sysfs.cpp text.cpp
    USES fmt::fmt PkgConfig::pdlb_xxhash Threads::Threads)
