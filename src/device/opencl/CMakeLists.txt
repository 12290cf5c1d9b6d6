pdlb_part(opencl
    SOURCES child_compile.cpp cl.cpp compile_server.cpp compiler_pool.cpp compiler_probes.cpp copy_pool.cpp
            device.cpp device_memory.cpp device_steps.cpp
            discovery.cpp driver_gate.cpp driver_guards.cpp fused_launch.cpp host_block.cpp host_fence.cpp job_buffers.cpp
            job_guards.cpp job_images.cpp job_tuning.cpp kernel_variants.cpp lane.cpp lane_arena.cpp lane_kernel.cpp
            pinned_memory.cpp pocl_barriers.cpp pocl_launch.cpp precompiler.cpp program_cache.cpp staging_slots.cpp stray_messages.cpp
            streaming_source.cpp transfer_queue.cpp tuner.cpp variable_check.cpp work_groups.cpp
    USES pdlb_channel pdlb_tuning OpenCL::OpenCL ${CMAKE_DL_LIBS})
