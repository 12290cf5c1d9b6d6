# By its real path: where /lib is a link to /usr/lib, the prefix would otherwise come out as /.
file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR}/pdlbTargets.cmake pdlb_targets_file)
include(${pdlb_targets_file})
unset(pdlb_targets_file)
