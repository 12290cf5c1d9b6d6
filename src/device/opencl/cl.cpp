#include "device/opencl/cl.hpp"

#include <fmt/core.h>

namespace pdlb::device {
namespace {

const char* status_name(cl_int status) {
#define PDLB_NAME(code) \
    case code:          \
        return #code;
    switch (status) {
        PDLB_NAME(CL_DEVICE_NOT_AVAILABLE)
        PDLB_NAME(CL_COMPILER_NOT_AVAILABLE)
        PDLB_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE)
        PDLB_NAME(CL_OUT_OF_RESOURCES)
        PDLB_NAME(CL_OUT_OF_HOST_MEMORY)
        PDLB_NAME(CL_BUILD_PROGRAM_FAILURE)
        PDLB_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        PDLB_NAME(CL_KERNEL_ARG_INFO_NOT_AVAILABLE)
        PDLB_NAME(CL_INVALID_VALUE)
        PDLB_NAME(CL_INVALID_CONTEXT)
        PDLB_NAME(CL_INVALID_COMMAND_QUEUE)
        PDLB_NAME(CL_INVALID_MEM_OBJECT)
        PDLB_NAME(CL_INVALID_BUILD_OPTIONS)
        PDLB_NAME(CL_INVALID_KERNEL_NAME)
        PDLB_NAME(CL_INVALID_ARG_VALUE)
        PDLB_NAME(CL_INVALID_ARG_SIZE)
        PDLB_NAME(CL_INVALID_KERNEL_ARGS)
        PDLB_NAME(CL_INVALID_WORK_GROUP_SIZE)
        PDLB_NAME(CL_INVALID_WORK_ITEM_SIZE)
        PDLB_NAME(CL_INVALID_GLOBAL_OFFSET)
        PDLB_NAME(CL_INVALID_OPERATION)
        PDLB_NAME(CL_INVALID_BUFFER_SIZE)
        PDLB_NAME(CL_INVALID_GLOBAL_WORK_SIZE)
        default:
            return "an error";
    }
#undef PDLB_NAME
}

}  // namespace

void unmap_quietly(const cl::CommandQueue& queue, const cl::Buffer& buffer, void* memory) noexcept {
    if (clEnqueueUnmapMemObject(queue(), buffer(), memory, 0, nullptr, nullptr) == CL_SUCCESS) clFinish(queue());
}

std::optional<double> seconds_by_device(const cl::Event& event) {
    constexpr cl_ulong shortest_launch_ns = 10;
    cl_ulong start = 0;
    cl_ulong end = 0;
    try {
        start = event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
        end = event.getProfilingInfo<CL_PROFILING_COMMAND_END>();
    } catch (const cl::Error& error) {
        if (error.err() != CL_PROFILING_INFO_NOT_AVAILABLE) throw;
    }
    return start > 0 && end >= start + shortest_launch_ns ? std::optional(1e-9 * double(end - start)) : std::nullopt;
}

std::string describe(const cl::Error& error) {
    return fmt::format("{} failed with {} ({})", error.what(), status_name(error.err()), error.err());
}

}  // namespace pdlb::device
