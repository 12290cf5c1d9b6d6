#pragma once

// For programs that already have OpenCL code. This is the only header of pdlb that needs OpenCL's.

#include <CL/cl.h>

#include <vector>

#include "pdlb/job.hpp"

namespace pdlb {

/// The device that the pool chose for a job. The pool owns these handles: retain any that must outlive the call.
struct OpenCL {
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;  ///< In order. What is left in it runs before the job's next step.
    std::vector<cl_mem> buffers;

    /// Adds a step to `job` that calls `code` on a worker thread. `buffers`, which are ranges, scratch or shared data,
    /// reach it in order. The code must not write to those that are read-only. If it throws, the job fails.
    template <std::invocable<const OpenCL&> Code, class... Buffers>
    static Job& call(Job& job, Code code, const Buffers&... buffers) {
        const auto run = [](void* user, const pdlb_opencl* native) {
            return detail::catching([&] {
                OpenCL handles{static_cast<cl_context>(native->context),
                               static_cast<cl_device_id>(native->device),
                               static_cast<cl_command_queue>(native->queue),
                               {}};
                for (void* buffer : std::span(native->buffers, native->buffer_count))
                    handles.buffers.push_back(static_cast<cl_mem>(buffer));
                std::invoke(*static_cast<Code*>(user), std::as_const(handles));
                return 0;
            });
        };
        const std::array<Argument, sizeof...(Buffers)> list{Argument(buffers)...};
        return job.call(pdlb_job_opencl, run, &job.own(std::move(code)), Job::natives(list).data(), list.size());
    }
};

}  // namespace pdlb
