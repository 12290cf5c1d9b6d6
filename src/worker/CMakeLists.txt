# Sockets, and the calls of pdlb's OpenCL platform. These link nothing else, since they go into other people's programs.
pdlb_part(channel SOURCES channel.cpp platform/calls.cpp)

# What passes between a client and a worker.
pdlb_part(protocol SOURCES protocol.cpp shared_staging.cpp timed_job.cpp USES pdlb_channel pdlb_runtime)

pdlb_part(service_client
    SOURCES service/address.cpp service/command_key.cpp service/service_client.cpp
    USES pdlb_channel pdlb_support)

# The client's side, which never calls OpenCL.
pdlb_part(worker_client
    SOURCES caller_data.cpp client_copier.cpp command/command_process.cpp command/command_runner.cpp
            failure_messages.cpp lineage.cpp overruns.cpp recovery_policy.cpp remote_steps.cpp request_writer.cpp
            untouched_blocks.cpp worker_executor.cpp worker_loop.cpp worker_process.cpp
    USES pdlb_protocol pdlb_service_client)

pdlb_part(worker_server
    SOURCES client_memory.cpp deferred_gpus.cpp request_reader.cpp session.cpp standby.cpp unawaited_exit.cpp
    USES pdlb_energy pdlb_protocol)
pdlb_part(platform
    SOURCES platform/client_data.cpp platform/client_kernel.cpp platform/program_builder.cpp platform/queries.cpp
            platform/session.cpp platform/session_memory.cpp platform/shared_device.cpp platform/stream.cpp
            platform/worker_main.cpp
    USES pdlb_worker_server)
pdlb_command(worker USES pdlb_offload pdlb_platform)

pdlb_part(service
    SOURCES service/command_history.cpp service/command_queue.cpp service/command_record.cpp service/listener.cpp
            service/memory_grants.cpp service/platform_library.cpp service/service.cpp service/standby_worker.cpp
            service/worker_pool.cpp
    USES pdlb_runtime pdlb_service_client)
pdlb_command(service USES pdlb_service)
add_dependencies(pdlb-service pdlb-worker)
if(PDLB_BUILD_COMMANDS)
    pdlb_command(exec USES pdlb_service_client)
    add_dependencies(pdlb-exec pdlb-service)
endif()
