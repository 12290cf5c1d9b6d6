if(NOT TARGET pdlb_features)
    return()
endif()

pdlb_part(guard
    SOURCES access_guards.cpp expansion.cpp function_guard.cpp guard_context.cpp guard_kernel.cpp pointer_bounds.cpp
            substitutions.cpp syntax.cpp text_edits.cpp
    USES pdlb_features pdlb_rewrite)
target_compile_options(pdlb_guard PRIVATE -U__SANITIZE_ADDRESS__)  # As for pdlb_features.
pdlb_embed(pdlb_guard kernel::guard_sources ${CMAKE_CURRENT_SOURCE_DIR} state.cl checks.cl probes.cl)
