// The platform and its one device. The device is shown as it is, less what only its own driver can do.

#include <atomic>

#include "frontend/icd/connection.hpp"
#include "frontend/icd/ordering.hpp"

namespace pdlb::icd {
namespace {

std::atomic<cl_device_type> types_asked_for = 0;

/// Extensions that add functions, properties or kinds of objects.
bool needs_host_support(std::string_view extension) {
    constexpr std::array parts{"sharing",
                               "_gl_",
                               "_egl_",
                               "command_buffer",
                               "semaphore",
                               "external_",
                               "il_program",
                               "spirv",
                               "content_size",
                               "svm",
                               "unified_",
                               "from_buffer",
                               "mipmap",
                               "fission",
                               "terminate",
                               "_hints",
                               "create_buffer",
                               "suggested_local",
                               "accelerator",
                               "motion_estim",
                               "planar_yuv",
                               "queue_families",
                               "initialize_memory",
                               "local_thread",
                               "device_address",
                               "host_ptr"};
    return std::ranges::any_of(parts, [&](const char* part) { return extension.find(part) != std::string_view::npos; });
}

std::string text_of(const std::string& info) {
    return info.substr(0, info.find('\0'));
}

std::string usable_extensions(const std::string& info) {
    const std::string all = text_of(info);
    std::string usable;
    for (std::size_t start = 0, end = 0; start < all.size(); start = end + 1) {
        end = std::min(all.find(' ', start), all.size());
        const std::string name = all.substr(start, end - start);
        if (!name.empty() && !needs_host_support(name)) usable += (usable.empty() ? "" : " ") + name;
    }
    return text_info(usable);
}

std::string usable_extensions_with_versions(const std::string& info) {
    std::vector<cl_name_version> extensions(info.size() / sizeof(cl_name_version));
    info.copy(reinterpret_cast<char*>(extensions.data()), extensions.size() * sizeof(cl_name_version));
    std::erase_if(extensions, [](const cl_name_version& extension) { return needs_host_support(extension.name); });
    return list_info(extensions);
}

/// What version 2 requires is optional in version 3, so only a driver of version 2 is shown as less than it is.
std::string usable_version(std::string info) {
    return info.starts_with("OpenCL 2.") ? info.replace(0, std::string_view("OpenCL 2.0").size(), "OpenCL 1.2") : info;
}

std::string platform_info(cl_platform_id platform, cl_platform_info name) {
    require(platform == nullptr || platform == the_platform(), CL_INVALID_PLATFORM);
    const auto drivers = [&] { return Connection::get().query({calls::Query::Subject::platform, name}); };
    switch (name) {
        case CL_PLATFORM_NAME:  // Programs look for their vendor in it.
            return text_info("pdlb (" + text_of(drivers()) + ")");
        case CL_PLATFORM_VERSION:
            return usable_version(drivers());
        case CL_PLATFORM_EXTENSIONS:
            return text_info("cl_khr_icd");
        case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
            return value_info(cl_name_version{CL_MAKE_VERSION(1, 0, 0), "cl_khr_icd"});
        case CL_PLATFORM_ICD_SUFFIX_KHR:
            return text_info("PDLB");
        case CL_PLATFORM_HOST_TIMER_RESOLUTION:
            return value_info<cl_ulong>(1);
        default:
            return drivers();
    }
}

void list_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices, cl_uint* count) {
    require(platform == nullptr || platform == the_platform(), CL_INVALID_PLATFORM);
    require((devices == nullptr || room > 0) && (devices != nullptr || count != nullptr));
    if (count != nullptr) *count = 0;
    check_device_type(type);
    if (devices != nullptr) *devices = the_device();
    if (count != nullptr) *count = 1;
}

void check_device(cl_device_id device) {
    check_devices(1, &device);
}

std::string device_info(cl_device_id device, cl_device_info name) {
    check_device(device);
    switch (name) {
        case CL_DEVICE_PLATFORM:
            return value_info(the_platform());
        case CL_DEVICE_PARENT_DEVICE:
            return value_info<cl_device_id>(nullptr);
        case CL_DEVICE_VERSION:
            return usable_version(drivers_info(name));
        case CL_DEVICE_EXTENSIONS:
            return usable_extensions(drivers_info(name));
        case CL_DEVICE_EXTENSIONS_WITH_VERSION:
            return usable_extensions_with_versions(drivers_info(name));
        case CL_DEVICE_EXECUTION_CAPABILITIES:
            return value_info<cl_device_exec_capabilities>(CL_EXEC_KERNEL);
        case CL_DEVICE_QUEUE_PROPERTIES:
            return value_info<cl_command_queue_properties>(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE |
                                                           CL_QUEUE_PROFILING_ENABLE);
        case CL_DEVICE_PARTITION_PROPERTIES:
            return value_info<cl_device_partition_property>(0);
        case CL_DEVICE_BUILT_IN_KERNELS:
        case CL_DEVICE_IL_VERSION:
            return text_info("");
        case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
        case CL_DEVICE_ILS_WITH_VERSION:
            return "";
        case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
        case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
        case CL_DEVICE_SVM_CAPABILITIES:
        case CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT:
        case CL_DEVICE_PIPE_SUPPORT:
        case CL_DEVICE_MAX_PIPE_ARGS:
        case CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS:
        case CL_DEVICE_PIPE_MAX_PACKET_SIZE:
        case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES:
        case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
        case CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE:
        case CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE:
        case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
        case CL_DEVICE_MAX_ON_DEVICE_EVENTS:
        case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
        case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
            return std::string(drivers_info(name).size(), '\0');  // NOLINT(modernize-return-braced-init-list)
        default:
            return drivers_info(name);
    }
}

void read_both_clocks(cl_device_id device, cl_ulong* of_device, cl_ulong* of_host) {
    check_device(device);
    require(of_device != nullptr && of_host != nullptr);
    *of_device = *of_host = calls::now_ns();
}

void read_host_clock(cl_device_id device, cl_ulong* time) {
    read_both_clocks(device, time, time);
}

}  // namespace

cl_platform_id the_platform() {
    static _cl_platform_id platform;
    return &platform;
}

cl_device_id the_device() {
    static _cl_device_id device;
    return &device;
}

void check_devices(cl_uint count, const cl_device_id* devices) {
    require((count == 0) == (devices == nullptr));
    for (cl_device_id device : std::span(devices, count)) require(device == the_device(), CL_INVALID_DEVICE);
}

void check_device_type(cl_device_type type) {
    constexpr cl_device_type programmable =
        CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
    require((type & (programmable | CL_DEVICE_TYPE_CUSTOM)) != 0, CL_INVALID_DEVICE_TYPE);
    require((type & programmable) != 0, CL_DEVICE_NOT_FOUND);
    types_asked_for |= type;
}

bool wants_only_gpus() {
    return (types_asked_for & ~cl_device_type{CL_DEVICE_TYPE_ACCELERATOR}) == CL_DEVICE_TYPE_GPU;
}

const std::string& drivers_info(cl_device_info name) {
    static auto* const known = new std::map<cl_device_info, std::string>;
    if (const auto found = known->find(name); found != known->end()) return found->second;
    std::string answer = Connection::get().query({calls::Query::Subject::device, name});
    return known->emplace(name, std::move(answer)).first->second;
}

bool driver_is_pocl() {
    return drivers_info(CL_DEVICE_VERSION).find("PoCL") != std::string::npos;
}

void add_device_functions(cl_icd_dispatch& table) {
    table.clGetPlatformInfo = entry<platform_info>;
    table.clGetDeviceIDs = entry<list_devices>;
    table.clGetDeviceInfo = entry<device_info>;
    table.clRetainDevice = table.clReleaseDevice = entry<check_device>;
    table.clGetDeviceAndHostTimer = entry<read_both_clocks>;
    table.clGetHostTimer = entry<read_host_clock>;
    table.clUnloadCompiler = [] { return CL_SUCCESS; };
    table.clUnloadPlatformCompiler = [](cl_platform_id) { return CL_SUCCESS; };
}

}  // namespace pdlb::icd
