pdlb_part(opencl
    SOURCES cl.cpp copy_pool.cpp device.cpp device_memory.cpp device_steps.cpp discovery.cpp driver_gate.cpp
            driver_guards.cpp host_block.cpp job_buffers.cpp job_images.cpp lane.cpp lane_arena.cpp lane_kernel.cpp
            compiler_probes.cpp fused_launch.cpp pinned_memory.cpp pocl_launch.cpp program_cache.cpp streaming_source.cpp
            transfer_queue.cpp variable_check.cpp work_groups.cpp
    USES pdlb_rewrite OpenCL::OpenCL ${CMAKE_DL_LIBS})
