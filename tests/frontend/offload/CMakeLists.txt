pdlb_test(offload SOURCES choice_test.cpp kept_arrays_test.cpp USES pdlb_offload)

# The polyhedral code's tests share this program, since each further one lengthens the build.
if(TARGET pdlb_polyhedral)
    target_sources(offload_test PRIVATE ../cc/polyhedral_test.cpp)
    target_link_libraries(offload_test PRIVATE pdlb_polyhedral)
endif()
