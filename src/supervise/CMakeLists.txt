# The supervisor's side, which never touches OpenCL.
pdlb_part(supervise
    SOURCES channel.cpp console.cpp fingerprint.cpp job_table.cpp journal.cpp line_feed.cpp local_pool.cpp messages.cpp
            progress_meter.cpp referee.cpp resume.cpp run_command.cpp run_front.cpp run_options.cpp stalls.cpp stop_signals.cpp
            supervisor.cpp verdicts.cpp worker_process.cpp
    USES pdlb_energy pdlb_jobfile pdlb_report)

# The child's side.
pdlb_part(worker SOURCES worker.cpp USES pdlb_supervise pdlb_pool)

pdlb_part(run_main SOURCES ${PROJECT_SOURCE_DIR}/tools/run_main.cpp USES pdlb_worker pdlb_starter CLI11::CLI11)
pdlb_command(run USES pdlb_run_main)
