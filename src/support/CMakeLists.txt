pdlb_part(support
    SOURCES captured_output.cpp child_process.cpp digest.cpp file_identity.cpp files.cpp home.cpp host_limits.cpp log.cpp
            memory_map.cpp settings.cpp sysfs.cpp text.cpp
    USES fmt::fmt PkgConfig::pdlb_xxhash Threads::Threads ${CMAKE_DL_LIBS})
# Compiled in and hidden, so that a program may use any spdlog of its own.
target_link_libraries(pdlb_support PRIVATE spdlog::spdlog_header_only)
