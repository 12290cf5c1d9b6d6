#pragma once

#include <string>

#include "support/child_process.hpp"

// The error messages for a job that has crashed a worker, or had to be stopped.

namespace pdlb::worker {

std::string describe_crash(ProcessExit exit, const std::string& device);
std::string describe_lost_device(const std::string& device, const std::string& error);
std::string describe_timeout(double timeout_s, const std::string& device);
/// For a job with host code that has passed more than `limit_bytes` to its device.
std::string describe_unrepeatable(ProcessExit exit, std::size_t limit_bytes);

}  // namespace pdlb::worker
