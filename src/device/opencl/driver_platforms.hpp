#pragma once

// This links no loader, so libpdlb-icd can use it too.

#include <CL/cl.h>
#include <dlfcn.h>

#include <vector>

namespace pdlb::device {

/// The platforms of a driver's library, as a loader would get them. None if `library` is null, or has no hardware.
inline std::vector<cl_platform_id> platforms_of_driver(void* library) {
    constexpr cl_uint most = 64;
    using Find = void* (*)(const char*);
    using List = cl_int (*)(cl_uint, cl_platform_id*, cl_uint*);
    const auto find =
        reinterpret_cast<Find>(library != nullptr ? dlsym(library, "clGetExtensionFunctionAddress") : nullptr);
    const auto list = reinterpret_cast<List>(find != nullptr ? find("clIcdGetPlatformIDsKHR") : nullptr);
    std::vector<cl_platform_id> platforms(most);
    if (list == nullptr || list(most, platforms.data(), nullptr) != CL_SUCCESS) return {};
    std::erase(platforms, nullptr);
    return platforms;
}

}  // namespace pdlb::device
