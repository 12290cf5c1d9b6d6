// What the OpenCL loader sees.

#include "frontend/icd/connection.hpp"
#include "frontend/icd/direct_route.hpp"
#include "frontend/icd/objects.hpp"

namespace pdlb::icd {
namespace {

/// pdlb's own, or on the direct route the driver's.
cl_platform_id platform_of_process() {
    static _cl_platform_id* const platform = [] {
        try {
            const std::optional<worker::service::Driver> driver =
                Connection::get().attach(links_unsupported_function());
            return driver ? open_driver(*driver) : the_platform();
        } catch (const std::exception& error) {
            end_program(error.what());
        }
    }();
    return platform;
}

cl_int list_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
    if ((platforms != nullptr && room == 0) || (platforms == nullptr && count == nullptr)) return CL_INVALID_VALUE;
    if (platforms != nullptr) *platforms = platform_of_process();
    if (count != nullptr) *count = 1;
    return CL_SUCCESS;
}

cl_int ask_any_platform(cl_platform_id platform, cl_platform_info name, std::size_t room, void* value,
                        std::size_t* size) {
    return platform->table->clGetPlatformInfo(platform, name, room, value, size);
}

void* find_function(const char* given) {
    const std::string_view name = given != nullptr ? given : "";
    if (name == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(list_platforms);
    if (name == "clGetPlatformInfo") return reinterpret_cast<void*>(ask_any_platform);
    if (name == "clCreateCommandQueueWithPropertiesKHR")
        return reinterpret_cast<void*>(dispatch_table().clCreateCommandQueueWithProperties);
    if (name == "clGetKernelSubGroupInfoKHR")
        return reinterpret_cast<void*>(dispatch_table().clGetKernelSubGroupInfoKHR);
    return nullptr;
}

}  // namespace

void give(const std::string& answer, std::size_t room, void* value, std::size_t* size) {
    require(value == nullptr || room >= answer.size());
    if (value != nullptr) answer.copy(static_cast<char*>(value), answer.size());
    if (size != nullptr) *size = answer.size();
}

const cl_icd_dispatch& dispatch_table() {
    static const cl_icd_dispatch table = [] {
        cl_icd_dispatch filled{};
        for (const auto add : {add_device_functions, add_context_functions, add_memory_functions, add_image_functions,
                               add_transfer_functions, add_image_command_functions, add_program_functions,
                               add_kernel_functions, add_event_functions, add_unsupported_functions})
            add(filled);
        filled.clGetPlatformIDs = list_platforms;
        filled.clGetExtensionFunctionAddress = find_function;
        filled.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id, const char* name) {
            return find_function(name);
        };
        return filled;
    }();
    return table;
}

}  // namespace pdlb::icd

extern "C" __attribute__((visibility("default"))) void* clGetExtensionFunctionAddress(const char* name) {
    return pdlb::icd::find_function(name);
}
