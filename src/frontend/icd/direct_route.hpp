#pragma once

#include "frontend/icd/api.hpp"
#include "worker/service/greeting.hpp"

namespace pdlb::icd {

/// Whether the program, or a library that it has loaded, links a function that only a device's own driver has. A
/// binding of all OpenCL says nothing of what its users call, and does not count.
bool links_unsupported_function();

/// Loads the driver, and gives its platform, which then has the one device whichever type is asked for. Throws Error.
cl_platform_id open_driver(const worker::service::Driver& driver);

}  // namespace pdlb::icd
