#pragma once

// OpenCL's C++ bindings, for this folder and worker/platform only. They own every handle, and throw cl::Error on every
// status.

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_TARGET_OPENCL_VERSION 120
#include "device/opencl/serialized_calls.hpp"
// The bindings must come second.
#include <CL/opencl.hpp>
#include <optional>
#include <string>

#include "pdlb/error.hpp"

namespace pdlb::device {

/// This device cannot take the job; another may.
class Refusal : public Error {
public:
    using Error::Error;
};

/// For destructors. A lost device takes no commands, and releasing the buffer frees the memory all the same.
void unmap_quietly(const cl::CommandQueue& queue, const cl::Buffer& buffer, void* memory) noexcept;

/// The time of a command that has ended. None if the driver's clock is a dummy: rusticl, for one, gives every command
/// the times 2 and 3.
std::optional<double> seconds_by_device(const cl::Event& event);

/// "clFinish failed with CL_INVALID_COMMAND_QUEUE (-36)".
std::string describe(const cl::Error& error);

}  // namespace pdlb::device
