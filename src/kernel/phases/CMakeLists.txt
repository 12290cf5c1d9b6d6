if(NOT TARGET pdlb_guard)
    return()
endif()

pdlb_part(phases
    SOURCES function_copy.cpp hoisted_calls.cpp phase_loop.cpp phase_program.cpp shared_memory.cpp synchronization.cpp
    USES pdlb_guard)
target_compile_options(pdlb_phases PRIVATE -U__SANITIZE_ADDRESS__)  # As for pdlb_features.
