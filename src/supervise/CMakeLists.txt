# The supervisor's side, which never touches OpenCL.
pdlb_part(supervise
    SOURCES channel.cpp console.cpp fingerprint.cpp job_table.cpp journal.cpp line_feed.cpp messages.cpp
            progress_meter.cpp referee.cpp resume.cpp run_command.cpp stop_signals.cpp supervisor.cpp verdicts.cpp
            worker_process.cpp
    USES pdlb_jobfile pdlb_report)

# The child's side.
pdlb_part(worker SOURCES worker.cpp USES pdlb_supervise pdlb_pool)
pdlb_command(run USES pdlb_worker pdlb_starter)
