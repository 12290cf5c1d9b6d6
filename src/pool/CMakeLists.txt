pdlb_part(pool
    SOURCES calibration.cpp data_store.cpp dependency_graph.cpp device_macros.cpp device_workers.cpp dispatcher.cpp dry_run.cpp
            executor.cpp head_start.cpp host_work.cpp intake.cpp job_handle.cpp lane_rack.cpp local_executor.cpp
            merger_shelf.cpp program_catalog.cpp spill_file.cpp
            split_choice.cpp split_run.cpp ticket.cpp
    USES pdlb_analysis pdlb_predict pdlb_schedule pdlb_simulate pdlb_opencl pdlb_jobfile)
