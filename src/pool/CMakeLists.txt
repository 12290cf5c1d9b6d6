pdlb_part(pool
    SOURCES calibration.cpp data_store.cpp device_macros.cpp device_workers.cpp dispatcher.cpp dry_run.cpp engine.cpp
            head_start.cpp host_work.cpp intake.cpp lane_rack.cpp merger_shelf.cpp program_catalog.cpp spill_file.cpp
            split_choice.cpp split_run.cpp ticket.cpp
    USES pdlb_analysis pdlb_predict pdlb_schedule pdlb_simulate pdlb_opencl)
