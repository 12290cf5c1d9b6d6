pdlb_part(run
    SOURCES command_recorder.cpp console.cpp file_run.cpp journal.cpp kernel_search.cpp line_feed.cpp resume.cpp run_command.cpp
            reporter.cpp run_options.cpp saved_output.cpp schema.cpp stop_signals.cpp
    USES pdlb_energy pdlb_report pdlb_worker_client)
pdlb_embed(pdlb_run run::schema_files ${PROJECT_SOURCE_DIR}/schema jobs.schema.json)

pdlb_part(run_main SOURCES ${PROJECT_SOURCE_DIR}/tools/run_main.cpp USES pdlb_init pdlb_run CLI11::CLI11)
pdlb_command(run USES pdlb_run_main)
add_dependencies(pdlb-run pdlb-service pdlb-worker)
