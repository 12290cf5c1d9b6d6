#pragma once

#include <string>

#include "worker/platform/client_kernel.hpp"

// A session's queries that the driver answers. They throw cl::Error with the driver's status.

namespace pdlb::worker::platform {

std::string ask_device(const Query& query, const device::DeviceContext& device);
std::string ask_program(const Query& query, const ClientProgram& program, const ProgramBuilder& builder,
                        const device::DeviceContext& device);
std::string ask_kernel(const Query& query, ClientKernel& kernel, const ProgramBuilder& builder,
                       const device::DeviceContext& device);

}  // namespace pdlb::worker::platform
