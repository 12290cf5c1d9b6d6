pdlb_part(supervise
    SOURCES console.cpp file_run.cpp journal.cpp line_feed.cpp local_pool.cpp progress_meter.cpp resume.cpp run_command.cpp
            run_front.cpp run_options.cpp stop_signals.cpp
    USES pdlb_energy pdlb_report pdlb_worker_client)

pdlb_part(run_main SOURCES ${PROJECT_SOURCE_DIR}/tools/run_main.cpp USES pdlb_supervise pdlb_starter CLI11::CLI11)
pdlb_command(run USES pdlb_run_main)
add_dependencies(pdlb-run pdlb-worker)
