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
    template <class... Buffers>
    static Job& call(Job& job, std::function<void(const OpenCL&)> code, const Buffers&... buffers) {
        const std::array<Argument, sizeof...(Buffers)> list{Argument(buffers)...};
        const auto typed = [code = std::move(code)](void* context, void* device, void* queue,
                                                    std::span<void* const> memory) {
            OpenCL handles{static_cast<cl_context>(context),
                           static_cast<cl_device_id>(device),
                           static_cast<cl_command_queue>(queue),
                           {}};
            for (void* buffer : memory) handles.buffers.push_back(static_cast<cl_mem>(buffer));
            code(handles);
        };
        return job.add_native_code(typed, list);
    }
};

}  // namespace pdlb
