#pragma once

#include <string>
#include <vector>

#include "job/device_info.hpp"

struct _cl_device_id;

namespace pdlb::core {

struct FoundDevice {
    DeviceInfo info;
    _cl_device_id* handle = nullptr;  ///< Root devices belong to their platform, and need no release.
};

/// The hardware threads that this process may use.
unsigned usable_cores();

/// Every device that can build and run kernels, CPUs first. Where several platforms offer the CPU, one is kept.
/// The process's signal handlers are left as they were, except SIGFPE's if `keep_driver_fpe_handler`.
/// Throws Error, with advice, if there is none.
std::vector<FoundDevice> discover_devices(bool keep_driver_fpe_handler = false);

/// Those that any of `selectors` matches; all, if there are no selectors. Throws InputError if one matches nothing.
std::vector<FoundDevice> select_devices(std::vector<FoundDevice> devices, const std::vector<std::string>& selectors);

/// How to register NVIDIA's driver, if its library is installed and none of `devices` is NVIDIA's. Otherwise empty.
std::string unregistered_driver_advice(const std::vector<FoundDevice>& devices);

}  // namespace pdlb::core
