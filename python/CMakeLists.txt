# The package loads the library that lies beside its modules: a copy in a wheel, and elsewhere a link.

if(NOT TARGET pdlb-python)
    return()
endif()

set(soname libpdlb.so.${PROJECT_VERSION_MAJOR})
file(GLOB modules CONFIGURE_DEPENDS pdlb/*.py pdlb/*.pyi pdlb/py.typed)

if(SKBUILD)
    install(FILES $<TARGET_FILE:pdlb> DESTINATION pdlb RENAME ${soname})
    install(TARGETS pdlb-python DESTINATION pdlb)
    install(TARGETS pdlb-exec pdlb-run DESTINATION ${SKBUILD_SCRIPTS_DIR})
    # The library and the command each look for these beside themselves, and a wheel has no links.
    foreach(helper pdlb-features pdlb-files pdlb-icd pdlb-service pdlb-worker)
        if(TARGET ${helper})
            install(TARGETS ${helper} DESTINATION pdlb)
            install(TARGETS ${helper} DESTINATION ${SKBUILD_SCRIPTS_DIR})
        endif()
    endforeach()
    return()
endif()

# For PYTHONPATH=build/python.
set(staged ${CMAKE_CURRENT_BINARY_DIR}/pdlb)
file(MAKE_DIRECTORY ${staged})
file(CREATE_LINK ../../lib/${soname} ${staged}/${soname} SYMBOLIC)
foreach(module ${modules})
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${staged}/${name} SYMBOLIC)
endforeach()

if(PDLB_INSTALL)
    set(PDLB_INSTALL_PYTHONDIR lib/python3/dist-packages CACHE STRING "The Python package's place below the prefix")
    set(package ${PDLB_INSTALL_PYTHONDIR}/pdlb)
    cmake_path(ABSOLUTE_PATH package BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full_package)
    file(RELATIVE_PATH library ${full_package} ${CMAKE_INSTALL_FULL_LIBDIR}/${soname})
    set(link ${PROJECT_BINARY_DIR}/generated/${soname})
    file(CREATE_LINK ${library} ${link} SYMBOLIC)
    install(FILES ${modules} ${link} DESTINATION ${package})
    install(TARGETS pdlb-python DESTINATION ${package})
endif()
