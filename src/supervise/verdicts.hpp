#pragma once

#include <string>

// The words for why a worker ended.

namespace pdlb::core {

struct WorkerExit {
    int signal = 0;  ///< Zero if it exited.
    int status = 0;
};

/// "signal 11, Segmentation fault", "exit status 1".
std::string describe_exit(WorkerExit exit);
/// For a job that was running alone on `device` when its worker died, with the likely cause.
std::string describe_crash(WorkerExit exit, const std::string& device);
std::string describe_lost_device(const std::string& device, const std::string& error);
std::string describe_timeout(double timeout_s, const std::string& device);

}  // namespace pdlb::core
