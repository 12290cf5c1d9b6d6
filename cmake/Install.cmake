# What `cmake --install` copies. No installed file names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS pdlb EXPORT pdlb INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pdlb TYPE INCLUDE)
install(TARGETS pdlb-icd DESTINATION ${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(pdlb_service PRIVATE PDLB_LIBRARIES_FROM_PROGRAMS="${libraries_from_programs}")
foreach(command pdlb-features pdlb-files pdlb-run pdlb-service pdlb-worker)
    if(TARGET ${command})
        install(TARGETS ${command})
    endif()
endforeach()
# Not every way of building makes these.
foreach(command pdlb-cc pdlb-exec pdlb-sim pdlb-train)
    if(TARGET ${command})
        install(TARGETS ${command} OPTIONAL)
    endif()
endforeach()
if(TARGET pdlb-cluster)
    install(TARGETS pdlb-cluster COMPONENT cluster OPTIONAL)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pdlb)
install(EXPORT pdlb NAMESPACE pdlb:: FILE pdlbTargets.cmake DESTINATION ${config_folder})
write_basic_package_version_file(generated/pdlbConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/pdlbConfig.cmake ${PROJECT_BINARY_DIR}/generated/pdlbConfigVersion.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/pdlb.pc.in generated/pdlb.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/generated/pdlb.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/pdlb)
install(FILES LICENSE DESTINATION ${doc_folder} RENAME copyright)
install(FILES schema/jobs.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/pdlb)
if(PROJECT_IS_TOP_LEVEL)
    install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION ${doc_folder})
    install(DIRECTORY docs examples kernels DESTINATION ${doc_folder}
        PATTERN out EXCLUDE PATTERN build EXCLUDE PATTERN *.journal EXCLUDE PATTERN __pycache__ EXCLUDE)
    install(DIRECTORY benchmarks/pools benchmarks/results DESTINATION ${doc_folder}/benchmarks)
endif()
