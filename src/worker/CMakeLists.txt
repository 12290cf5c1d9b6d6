# What passes between a client and a worker.
pdlb_part(protocol SOURCES channel.cpp protocol.cpp timed_job.cpp USES pdlb_runtime)

# The client's side, which never calls OpenCL.
pdlb_part(worker_client
    SOURCES caller_data.cpp failure_messages.cpp overruns.cpp recovery_policy.cpp remote_steps.cpp request_writer.cpp
            worker_executor.cpp worker_loop.cpp worker_process.cpp
    USES pdlb_protocol)

pdlb_part(worker_server SOURCES client_memory.cpp request_reader.cpp session.cpp USES pdlb_protocol)
pdlb_command(worker USES pdlb_worker_server)
