# The Debian package: `cpack --preset default`.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pdlb maintainers")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "pocl-opencl-icd | opencl-icd, python3 (>= 3.10), python3-numpy")
# Where a GPU's driver meets the dependency, the CPU still needs one.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd, gcc, libc6-dev, hdf5-filter-plugin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, pkg-config, ocl-icd-opencl-dev")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/debian/)

# pdlb-cluster is a package of its own, so that the library does not bring MPI with it.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME pdlb)
set(CPACK_DEBIAN_UNSPECIFIED_DESCRIPTION
    "The commands, the library with its headers for C and C++, and the Python package.")
set(CPACK_DEBIAN_CLUSTER_DESCRIPTION "The command that runs a pool on many machines, under mpirun or srun.")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_DEPENDS "pdlb (= ${PROJECT_VERSION}), openmpi-bin")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_SUGGESTS "")
set(CPACK_DEBIAN_CLUSTER_PACKAGE_CONTROL_EXTRA "")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/generated/BuiltPackages.cmake)
file(CONFIGURE OUTPUT ${CPACK_PROJECT_CONFIG_FILE} CONTENT [[
if(NOT EXISTS "@CMAKE_RUNTIME_OUTPUT_DIRECTORY@/pdlb-cluster")
    set(CPACK_COMPONENTS_ALL Unspecified)
endif()
]] @ONLY)

include(CPack)
