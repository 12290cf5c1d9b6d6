if(NOT TARGET pdlb_guard)
    return()
endif()

pdlb_part(coarsen SOURCES coarsen_kernel.cpp divergence.cpp running_sums.cpp USES pdlb_guard)
target_compile_options(pdlb_coarsen PRIVATE -U__SANITIZE_ADDRESS__)  # As for pdlb_features.

pdlb_command(features USES pdlb_coarsen pdlb_phases)
