set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
    message(STATUS "Leaving out pdlb-cluster: it needs MPI (libopenmpi-dev, openmpi-bin)")
    return()
endif()

pdlb_part(cluster
    SOURCES cluster_command.cpp migration.cpp distributor.cpp coordinator.cpp host_share.cpp participant.cpp bootstrap.cpp heartbeats.cpp network.cpp job_groups.cpp transport.cpp
    USES pdlb_sharing pdlb_run pdlb_predict MPI::MPI_CXX)
pdlb_command(cluster USES pdlb_cluster pdlb_run_main)
add_dependencies(pdlb-cluster pdlb-worker)
