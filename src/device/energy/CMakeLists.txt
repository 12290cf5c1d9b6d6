pdlb_part(energy SOURCES battery.cpp energy_meter.cpp USES pdlb_job ${CMAKE_DL_LIBS})
