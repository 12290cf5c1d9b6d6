#pragma once

// Oclgrind is not thread-safe. Once one of its devices is open, the OpenCL calls that touch a context's objects take a
// lock. Any other driver pays one relaxed load for each. cl.hpp includes this before the C++ bindings.

#include <CL/opencl.h>

#include <atomic>
#include <mutex>

namespace pdlb::device {

inline std::atomic<bool> serializes_driver_calls = false;
inline std::mutex driver_call_mutex;

template <auto function>
struct Serialized;

template <class Result, class... Parameters, Result (*function)(Parameters...)>
struct Serialized<function> {
    static Result call(Parameters... arguments) {
        std::unique_lock lock(driver_call_mutex, std::defer_lock);
        if (serializes_driver_calls.load(std::memory_order_relaxed)) lock.lock();
        return function(arguments...);
    }
};

}  // namespace pdlb::device

// NOLINTBEGIN(bugprone-macro-parentheses): the bindings put `::` before each name.
#define clBuildProgram pdlb::device::Serialized<&::clBuildProgram>::call
#define clCreateBuffer pdlb::device::Serialized<&::clCreateBuffer>::call
#define clCreateCommandQueue pdlb::device::Serialized<&::clCreateCommandQueue>::call
#define clCreateContext pdlb::device::Serialized<&::clCreateContext>::call
#define clCreateImage pdlb::device::Serialized<&::clCreateImage>::call
#define clCreateKernel pdlb::device::Serialized<&::clCreateKernel>::call
#define clCreateProgramWithBinary pdlb::device::Serialized<&::clCreateProgramWithBinary>::call
#define clCreateProgramWithSource pdlb::device::Serialized<&::clCreateProgramWithSource>::call
#define clCreateSampler pdlb::device::Serialized<&::clCreateSampler>::call
#define clCreateSubBuffer pdlb::device::Serialized<&::clCreateSubBuffer>::call
#define clEnqueueCopyBuffer pdlb::device::Serialized<&::clEnqueueCopyBuffer>::call
#define clEnqueueCopyBufferToImage pdlb::device::Serialized<&::clEnqueueCopyBufferToImage>::call
#define clEnqueueCopyImageToBuffer pdlb::device::Serialized<&::clEnqueueCopyImageToBuffer>::call
#define clEnqueueFillBuffer pdlb::device::Serialized<&::clEnqueueFillBuffer>::call
#define clEnqueueMapBuffer pdlb::device::Serialized<&::clEnqueueMapBuffer>::call
#define clEnqueueNDRangeKernel pdlb::device::Serialized<&::clEnqueueNDRangeKernel>::call
#define clEnqueueReadBuffer pdlb::device::Serialized<&::clEnqueueReadBuffer>::call
#define clEnqueueUnmapMemObject pdlb::device::Serialized<&::clEnqueueUnmapMemObject>::call
#define clEnqueueWriteBuffer pdlb::device::Serialized<&::clEnqueueWriteBuffer>::call
#define clFinish pdlb::device::Serialized<&::clFinish>::call
#define clFlush pdlb::device::Serialized<&::clFlush>::call
#define clGetEventInfo pdlb::device::Serialized<&::clGetEventInfo>::call
#define clGetEventProfilingInfo pdlb::device::Serialized<&::clGetEventProfilingInfo>::call
#define clGetKernelArgInfo pdlb::device::Serialized<&::clGetKernelArgInfo>::call
#define clGetKernelInfo pdlb::device::Serialized<&::clGetKernelInfo>::call
#define clGetKernelWorkGroupInfo pdlb::device::Serialized<&::clGetKernelWorkGroupInfo>::call
#define clGetProgramBuildInfo pdlb::device::Serialized<&::clGetProgramBuildInfo>::call
#define clGetProgramInfo pdlb::device::Serialized<&::clGetProgramInfo>::call
#define clReleaseCommandQueue pdlb::device::Serialized<&::clReleaseCommandQueue>::call
#define clReleaseContext pdlb::device::Serialized<&::clReleaseContext>::call
#define clReleaseEvent pdlb::device::Serialized<&::clReleaseEvent>::call
#define clReleaseKernel pdlb::device::Serialized<&::clReleaseKernel>::call
#define clReleaseMemObject pdlb::device::Serialized<&::clReleaseMemObject>::call
#define clReleaseProgram pdlb::device::Serialized<&::clReleaseProgram>::call
#define clReleaseSampler pdlb::device::Serialized<&::clReleaseSampler>::call
#define clRetainCommandQueue pdlb::device::Serialized<&::clRetainCommandQueue>::call
#define clRetainContext pdlb::device::Serialized<&::clRetainContext>::call
#define clRetainEvent pdlb::device::Serialized<&::clRetainEvent>::call
#define clRetainKernel pdlb::device::Serialized<&::clRetainKernel>::call
#define clRetainMemObject pdlb::device::Serialized<&::clRetainMemObject>::call
#define clRetainProgram pdlb::device::Serialized<&::clRetainProgram>::call
#define clRetainSampler pdlb::device::Serialized<&::clRetainSampler>::call
#define clSetKernelArg pdlb::device::Serialized<&::clSetKernelArg>::call
#define clWaitForEvents pdlb::device::Serialized<&::clWaitForEvents>::call
// NOLINTEND(bugprone-macro-parentheses)
