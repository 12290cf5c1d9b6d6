pdlb_part(runtime
    SOURCES calibration.cpp cold_programs.cpp data_store.cpp device_macros.cpp device_workers.cpp dispatcher.cpp dry_run.cpp
            executor.cpp prefetcher.cpp host_work.cpp admission.cpp job_handle.cpp lane_pool.cpp local_executor.cpp
            fusion_cache.cpp parallel_builds.cpp program_catalog.cpp spill_file.cpp
            split_choice.cpp split_run.cpp machine_probe.cpp
    USES pdlb_analysis pdlb_predict pdlb_schedule pdlb_simulate pdlb_opencl pdlb_jobfile)
