if(PDLB_SANITIZE)
    return()  # Its tests run plain C programs, into which a sanitized library does not load.
endif()
pkg_check_modules(pdlb_isl QUIET IMPORTED_TARGET GLOBAL isl>=0.25 gmp)  # isl links GMP, but its package does not bring it.
if(NOT TARGET pdlb_clang OR NOT pdlb_isl_FOUND)
    message(STATUS "Leaving out pdlb-cc: it needs isl 0.25 or later and GMP (libisl-dev, libgmp-dev), "
                   "and what pdlb-features needs")
    return()
endif()

pdlb_part(polyhedral
    SOURCES analysis.cpp arrangement.cpp call_site.cpp code_text.cpp host_writer.cpp index.cpp integer_pool.cpp interval.cpp
            kernel_writer.cpp nest.cpp plan.cpp ranges.cpp scheduling.cpp sets.cpp shapes.cpp storage.cpp translation.cpp
            time_limit.cpp webs.cpp windows.cpp work.cpp
    USES pdlb_job PkgConfig::pdlb_isl)
# Its time is spent inside isl, whose wrappers are slow to optimise.
target_compile_options(pdlb_polyhedral PRIVATE -O0)
set_source_files_properties(integer_pool.cpp code_text.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
