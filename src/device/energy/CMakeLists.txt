pdlb_part(energy SOURCES battery.cpp energy_meter.cpp nvml.cpp USES pdlb_job ${CMAKE_DL_LIBS})
