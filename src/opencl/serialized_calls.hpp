#pragma once

// Oclgrind is not thread-safe. Once one of its devices is open, the OpenCL calls that touch a context's objects take a
// lock. Any other driver pays one relaxed load for each. cl.hpp includes this before the C++ bindings.

#include <CL/opencl.h>

#include <atomic>
#include <mutex>

namespace pdlb::core {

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

}  // namespace pdlb::core

// NOLINTBEGIN(bugprone-macro-parentheses): the bindings put `::` before each name.
#define clBuildProgram pdlb::core::Serialized<&::clBuildProgram>::call
#define clCreateBuffer pdlb::core::Serialized<&::clCreateBuffer>::call
#define clCreateCommandQueue pdlb::core::Serialized<&::clCreateCommandQueue>::call
#define clCreateContext pdlb::core::Serialized<&::clCreateContext>::call
#define clCreateImage pdlb::core::Serialized<&::clCreateImage>::call
#define clCreateKernel pdlb::core::Serialized<&::clCreateKernel>::call
#define clCreateProgramWithBinary pdlb::core::Serialized<&::clCreateProgramWithBinary>::call
#define clCreateProgramWithSource pdlb::core::Serialized<&::clCreateProgramWithSource>::call
#define clCreateSampler pdlb::core::Serialized<&::clCreateSampler>::call
#define clCreateSubBuffer pdlb::core::Serialized<&::clCreateSubBuffer>::call
#define clEnqueueCopyBuffer pdlb::core::Serialized<&::clEnqueueCopyBuffer>::call
#define clEnqueueCopyBufferToImage pdlb::core::Serialized<&::clEnqueueCopyBufferToImage>::call
#define clEnqueueCopyImageToBuffer pdlb::core::Serialized<&::clEnqueueCopyImageToBuffer>::call
#define clEnqueueFillBuffer pdlb::core::Serialized<&::clEnqueueFillBuffer>::call
#define clEnqueueMapBuffer pdlb::core::Serialized<&::clEnqueueMapBuffer>::call
#define clEnqueueNDRangeKernel pdlb::core::Serialized<&::clEnqueueNDRangeKernel>::call
#define clEnqueueReadBuffer pdlb::core::Serialized<&::clEnqueueReadBuffer>::call
#define clEnqueueUnmapMemObject pdlb::core::Serialized<&::clEnqueueUnmapMemObject>::call
#define clEnqueueWriteBuffer pdlb::core::Serialized<&::clEnqueueWriteBuffer>::call
#define clFinish pdlb::core::Serialized<&::clFinish>::call
#define clFlush pdlb::core::Serialized<&::clFlush>::call
#define clGetEventInfo pdlb::core::Serialized<&::clGetEventInfo>::call
#define clGetEventProfilingInfo pdlb::core::Serialized<&::clGetEventProfilingInfo>::call
#define clGetKernelArgInfo pdlb::core::Serialized<&::clGetKernelArgInfo>::call
#define clGetKernelInfo pdlb::core::Serialized<&::clGetKernelInfo>::call
#define clGetKernelWorkGroupInfo pdlb::core::Serialized<&::clGetKernelWorkGroupInfo>::call
#define clGetProgramBuildInfo pdlb::core::Serialized<&::clGetProgramBuildInfo>::call
#define clGetProgramInfo pdlb::core::Serialized<&::clGetProgramInfo>::call
#define clReleaseCommandQueue pdlb::core::Serialized<&::clReleaseCommandQueue>::call
#define clReleaseContext pdlb::core::Serialized<&::clReleaseContext>::call
#define clReleaseEvent pdlb::core::Serialized<&::clReleaseEvent>::call
#define clReleaseKernel pdlb::core::Serialized<&::clReleaseKernel>::call
#define clReleaseMemObject pdlb::core::Serialized<&::clReleaseMemObject>::call
#define clReleaseProgram pdlb::core::Serialized<&::clReleaseProgram>::call
#define clReleaseSampler pdlb::core::Serialized<&::clReleaseSampler>::call
#define clRetainCommandQueue pdlb::core::Serialized<&::clRetainCommandQueue>::call
#define clRetainContext pdlb::core::Serialized<&::clRetainContext>::call
#define clRetainEvent pdlb::core::Serialized<&::clRetainEvent>::call
#define clRetainKernel pdlb::core::Serialized<&::clRetainKernel>::call
#define clRetainMemObject pdlb::core::Serialized<&::clRetainMemObject>::call
#define clRetainProgram pdlb::core::Serialized<&::clRetainProgram>::call
#define clRetainSampler pdlb::core::Serialized<&::clRetainSampler>::call
#define clSetKernelArg pdlb::core::Serialized<&::clSetKernelArg>::call
#define clWaitForEvents pdlb::core::Serialized<&::clWaitForEvents>::call
// NOLINTEND(bugprone-macro-parentheses)
