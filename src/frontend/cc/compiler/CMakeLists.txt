if(NOT TARGET pdlb_polyhedral)
    return()
endif()

pdlb_part(compiler
    SOURCES affine_expressions.cpp aggregates.cpp build.cpp callees.cpp command_line.cpp counted_loop.cpp
            expressions.cpp function_facts.cpp helpers.cpp holding.cpp holding_calls.cpp host_accesses.cpp
            host_compiler.cpp inductions.cpp intervals.cpp linking.cpp math_library.cpp
            memory_call.cpp nest_finder.cpp nest_reader.cpp openmp.cpp places.cpp pointer_picks.cpp pointer_swap.cpp
            rewrite.cpp scope.cpp statement_accesses.cpp statement_aggregates.cpp statement_calls.cpp statement_pointers.cpp
            statement_writer.cpp team.cpp sums.cpp syntax.cpp
    USES pdlb_polyhedral pdlb_clang)
# See pdlb_polyhedral for why.
target_compile_options(pdlb_compiler PRIVATE -O0)
include(GNUInstallDirs)
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(pdlb_compiler PRIVATE
    PDLB_INSTALLED_LIBRARIES="${libraries_from_programs}" PDLB_LIBRARY_FILE="$<TARGET_SONAME_FILE_NAME:pdlb>")
pdlb_embed(pdlb_compiler cc::nest_header ${PROJECT_SOURCE_DIR}/include pdlb/nest.h)

pdlb_command(cc USES pdlb_compiler)
add_dependencies(pdlb-cc pdlb)  # What it compiles links that.
