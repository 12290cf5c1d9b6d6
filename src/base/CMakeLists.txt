pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

pdlb_part(base
    SOURCES digest.cpp files.cpp home.cpp text.cpp
    USES fmt::fmt PkgConfig::xxhash Threads::Threads)
