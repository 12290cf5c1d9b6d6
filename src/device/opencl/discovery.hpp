#pragma once

#include <functional>
#include <future>
#include <string>
#include <string_view>
#include <vector>

#include "job/device_info.hpp"
#include "support/host_limits.hpp"

struct _cl_device_id;

namespace pdlb::device {

constexpr std::string_view oclgrind_platform = "Oclgrind";

struct FoundDevice {
    DeviceInfo info;
    _cl_device_id* handle = nullptr;  ///< Root devices belong to their platform, and need no release.
    /// Set in place of `handle` if the driver has not started yet. It gives the handle, or null if the device has gone.
    std::function<_cl_device_id*()> start_driver;
};

/// From version 7, PoCL adds barriers to loops by default. It then runs some of them twice in a work-group that is one
/// work-item wide. Discovery turns that off for the process.
bool adds_loop_barriers(const DeviceInfo& device);

/// Every device that can build and run kernels, CPUs first. One that several platforms offer is listed once.
/// The process's signal handlers are left as they were, except SIGFPE's if `keep_driver_fpe_handler`: by that one
/// PoCL lets a kernel survive an integer division by zero, but it hides the host's too. Throws Error, with advice, if
/// there is none.
std::vector<FoundDevice> discover_devices(bool keep_driver_fpe_handler = false);

/// For a worker's first use of OpenCL: the devices of the driver in this file, which is then the only one that the
/// loader has. There may be none.
std::vector<FoundDevice> discover_with_one_driver(const std::string& file);
/// Begins to start a driver that the loader is not to have. Wait for that before `gpus_of_driver`.
std::future<void> start_in_background(const std::string& file);
/// After `discover_with_one_driver`: the GPUs of a driver that the loader does not have, which it starts if need be.
std::vector<FoundDevice> gpus_of_driver(const std::string& file);
/// Whether `gpus_of_driver` would serve for this device. A driver of the second ICD version needs its loader's help.
bool works_without_loader(const FoundDevice& device);

/// Those that any of `selectors` matches; all, if there are no selectors. Throws InputError if one matches nothing.
std::vector<FoundDevice> select_devices(std::vector<FoundDevice> devices, const std::vector<std::string>& selectors);

/// The file of the device's driver, and the device's position among all those of its platform. Throws Error.
std::pair<std::string, std::size_t> driver_of(const FoundDevice& device);
/// The file of PoCL's driver, or else empty. Call it only after `discover_devices`.
std::string pocl_driver_file();

/// How to register NVIDIA's driver, if its library is installed and none of `devices` is NVIDIA's. Otherwise empty.
std::string unregistered_driver_advice(const std::vector<FoundDevice>& devices);

}  // namespace pdlb::device
