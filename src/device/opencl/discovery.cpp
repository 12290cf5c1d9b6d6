#include "device/opencl/discovery.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iterator>
#include <mutex>
#include <optional>
#include <utility>

#include "device/opencl/cl.hpp"
#include "device/opencl/driver_guards.hpp"
#include "device/opencl/driver_platforms.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

constexpr cl_uint amd_vendor_id = 0x1002;
constexpr cl_device_info amd_topology = 0x4037;
constexpr cl_device_info nvidia_pci_bus = 0x4008;
constexpr cl_device_info nvidia_pci_slot = 0x4009;
constexpr cl_device_info nvidia_pci_domain = 0x400A;

/// AMD's cl_device_topology_amd.
struct AmdTopology {
    static constexpr cl_uint pcie = 1;

    cl_uint type;
    std::array<cl_uchar, 17> unused;
    cl_uchar bus;
    cl_uchar slot;
    cl_uchar function;
};

/// Each lane is a thread that copies data for its job. Beyond 12 the host's memory is the limit.
unsigned staging_lanes() {
    return std::clamp(usable_cores() * 3 / 4, 3U, 12U);
}

/// A vendor's own attribute, which the bindings do not know. None if the driver does not either.
template <class Value>
std::optional<Value> vendor_attribute(const cl::Device& device, cl_device_info name) {
    Value value{};
    const bool is_known = clGetDeviceInfo(device(), name, sizeof value, &value, nullptr) == CL_SUCCESS;
    return is_known ? std::optional(value) : std::nullopt;
}

std::string pci_address_of(const cl::Device& device) {
    const std::string extensions = device.getInfo<CL_DEVICE_EXTENSIONS>();
    const auto has = [&](const char* extension) { return extensions.find(extension) != std::string::npos; };
    const auto address = [](unsigned domain, unsigned bus, unsigned slot, unsigned function) {
        return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, slot, function);
    };
    if (has("cl_khr_pci_bus_info")) {
        const auto bus = vendor_attribute<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR);
        if (bus) return address(bus->pci_domain, bus->pci_bus, bus->pci_device, bus->pci_function);
    }
    if (has("cl_amd_device_attribute_query") || device.getInfo<CL_DEVICE_VENDOR_ID>() == amd_vendor_id) {
        const auto bus = vendor_attribute<AmdTopology>(device, amd_topology);
        if (bus && bus->type == AmdTopology::pcie) return address(0, bus->bus, bus->slot, bus->function);
    }
    if (has("cl_nv_device_attribute_query")) {
        const auto bus = vendor_attribute<cl_uint>(device, nvidia_pci_bus);
        const auto slot = vendor_attribute<cl_uint>(device, nvidia_pci_slot);
        const cl_uint domain = vendor_attribute<cl_uint>(device, nvidia_pci_domain).value_or(0);
        if (bus && slot) return address(domain, *bus, *slot >> 3U, *slot & 7U);
    }
    return "";
}

DeviceInfo describe_device(const cl::Platform& platform, const cl::Device& device) {
    DeviceInfo info;
    const bool is_cpu = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
    info.kind = is_cpu ? DeviceKind::cpu : DeviceKind::gpu;
    info.name = device.getInfo<CL_DEVICE_NAME>();
    info.platform = platform.getInfo<CL_PLATFORM_NAME>();
    info.driver = device.getInfo<CL_DRIVER_VERSION>();
    if (const std::string_view flags = env::pocl_extra_build_flags.value();
        !flags.empty() && info.platform == pocl_platform)
        info.driver += fmt::format(" with {}", flags);
    info.compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>();
    if (is_cpu) info.compute_units = std::min(info.compute_units, usable_cores());
    info.clock_mhz = device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>();
    info.shares_host_memory = is_cpu || device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_TRUE;
    info.has_double = device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_fp64") != std::string::npos;
    constexpr cl_device_fp_config exact =
        CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    info.has_exact_floats = (device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & exact) == exact;
    if (device.getInfo<CL_DEVICE_IMAGE_SUPPORT>() == CL_TRUE) {
        info.max_image_width = device.getInfo<CL_DEVICE_IMAGE2D_MAX_WIDTH>();
        info.max_image_height = device.getInfo<CL_DEVICE_IMAGE2D_MAX_HEIGHT>();
    }
    // A card also holds the driver's own data, and buffers that are reused are a little larger than their jobs need.
    info.memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>() / 20 * (info.shares_host_memory ? 20 : 17);
    if (info.shares_host_memory)
        info.memory_bytes = std::min(info.memory_bytes, host_memory_for_jobs().value_or(SIZE_MAX));
    info.max_buffer_bytes = std::min(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(), info.memory_bytes);
    info.lanes = is_cpu ? 1 : info.shares_host_memory ? 2 : staging_lanes();
    info.pci_address = pci_address_of(device);
    return info;
}

std::vector<FoundDevice> devices_of(const cl::Platform& platform) {
    std::vector<FoundDevice> found;
    try {
        std::vector<cl::Device> devices;
        platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
        for (const cl::Device& device : devices) {
            if (!device.getInfo<CL_DEVICE_AVAILABLE>() || !device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>()) continue;
            found.push_back({describe_device(platform, device), device()});
        }
    } catch (const cl::Error&) {
        // A driver whose hardware is absent must not hide the others' devices.
    }
    return found;
}

std::vector<cl::Platform> list_platforms() {
    std::vector<cl::Platform> platforms;
    try {
        cl::Platform::get(&platforms);
    } catch (const cl::Error& error) {
        if (error.err() != CL_PLATFORM_NOT_FOUND_KHR) throw Error("cannot list OpenCL platforms: " + describe(error));
    }
    return platforms;
}

bool is_pocl(const cl::Platform& platform) {
    return platform.getInfo<CL_PLATFORM_NAME>() == pocl_platform;
}

std::string driver_file_of(const cl::Platform& platform) {
    // Every OpenCL object begins with the address of its driver's table, whose second entry is clGetPlatformInfo.
    void* const* functions = *reinterpret_cast<void* const* const*>(platform());
    Dl_info driver{};
    return dladdr(functions[1], &driver) != 0 ? driver.dli_fname : "";
}

bool is_cpu_device(const FoundDevice& device) {
    return device.info.kind == DeviceKind::cpu;
}

/// Lower is preferred: the vendor's driver or PoCL, then Mesa's, and last a simulator.
int preference_of(const std::vector<FoundDevice>& of_platform) {
    const std::string name = of_platform.empty() ? "" : of_platform.front().info.platform;
    return name == oclgrind_platform ? 3 : name == "Clover" ? 2 : name == "rusticl" ? 1 : 0;
}

/// For devices of two platforms.
bool are_one_device(const FoundDevice& first, const FoundDevice& second) {
    if (first.handle == second.handle) return true;
    if (first.info.kind != second.info.kind) return false;
    if (is_cpu_device(first)) return true;
    const std::string& one = first.info.pci_address;
    const std::string& other = second.info.pci_address;
    if (!one.empty() && !other.empty()) return one == other;
    const auto vendor = [](const FoundDevice& device) {
        return cl::Device(device.handle, true).getInfo<CL_DEVICE_VENDOR_ID>();
    };
    // Mesa names a card in its own way, and reports no address in older releases.
    return first.info.name == second.info.name || (preference_of({second}) > 0 && vendor(first) == vendor(second));
}

std::vector<FoundDevice> distinct_devices(const std::vector<cl::Platform>& platforms) {
    std::vector<std::vector<FoundDevice>> offers;
    offers.reserve(platforms.size());
    for (const cl::Platform& platform : platforms) offers.push_back(devices_of(platform));
    std::ranges::stable_sort(offers, {}, preference_of);
    std::vector<FoundDevice> devices;
    for (const std::vector<FoundDevice>& offer : offers) {
        std::vector<FoundDevice> unmatched = devices;  // A platform may have a second card like the first.
        for (const FoundDevice& device : offer) {
            const auto same = std::ranges::find_if(
                unmatched, [&](const FoundDevice& known) { return are_one_device(known, device); });
            if (same == unmatched.end()) {
                devices.push_back(device);
            } else if (!is_cpu_device(device)) {
                unmatched.erase(same);
            }
        }
    }
    return devices;
}

std::string advice_for_no_device(const std::vector<cl::Platform>& platforms) {
    const std::string for_nvidia = unregistered_driver_advice({});
    return (std::ranges::any_of(platforms, is_pocl)
                ? "PoCL is installed, but offers none: check POCL_DEVICES, and set PDLB_HOME to a writable folder. "
                : "For the CPU, install PoCL: apt install pocl-opencl-icd. ") +
           (!for_nvidia.empty() ? for_nvidia
                                : "For a GPU, install its maker's driver: nvidia-opencl-icd, intel-opencl-icd, or for "
                                  "AMD mesa-opencl-icd or ROCm");
}

/// Intel's CPU runtime takes the signals only with its first context. Devices open in the background, where that could
/// not be distinguished from the program's own new handlers.
void finish_starting(const FoundDevice& device) {
    if (!is_cpu_device(device) || device.info.platform == pocl_platform) return;
    try {
        const cl::Context context(cl::Device(device.handle, true));
    } catch (const cl::Error&) {
        // Opening the device meets the same error, and reports it.
    }
}

void number_devices(std::vector<FoundDevice>& devices) {
    std::ranges::stable_partition(devices, is_cpu_device);
    std::size_t cpus = 0;
    std::size_t gpus = 0;
    for (FoundDevice& device : devices) {
        device.info.id = is_cpu_device(device) ? fmt::format("cpu{}", cpus++) : fmt::format("gpu{}", gpus++);
    }
}

/// PDLB_TREAT_AS_GPU names a CPU device that is to take a GPU's data path, so that it can be tested with no GPU.
void apply_stand_in(std::vector<FoundDevice>& devices) {
    const std::string_view id = env::pdlb_treat_as_gpu.value();
    for (FoundDevice& device : devices) {
        if (id.empty() || device.info.id != id) continue;
        device.info.kind = DeviceKind::gpu;
        device.info.shares_host_memory = false;
        device.info.lanes = staging_lanes();
    }
    number_devices(devices);
}

std::vector<cl::Platform> list_platforms_of(const std::string& driver_file) {
    const LoneDriver lone(driver_file);
    return list_platforms();
}

/// With all drivers, if no file is given.
std::vector<FoundDevice> discover(bool keep_driver_fpe_handler, const std::string& driver_file) {
    static std::mutex one_at_a_time;  // Or one thread would save, and later put back, what another's driver installed.
    const std::lock_guard lock(one_at_a_time);
    const SignalHandlersKept handlers(keep_driver_fpe_handler ? SIGFPE : 0);
    static bool have_drivers_started = false;
    const bool is_first = !std::exchange(have_drivers_started, true);
    std::optional<PoclEnvironment> environment;
    std::optional<StackRoomForGuards> stack_room;
    if (is_first) {
        environment.emplace();
        stack_room.emplace();
    }

    const std::string drivers(env::ocl_icd_filenames.value());
    const std::vector<cl::Platform> platforms = driver_file.empty() ? list_platforms() : list_platforms_of(driver_file);
    // CUDA's loader cuts the variable at its first colon, which would hide the other drivers from every child process.
    if (drivers != env::ocl_icd_filenames.value()) setenv(env::ocl_icd_filenames.name, drivers.c_str(), 1);
    std::vector<FoundDevice> devices = distinct_devices(platforms);
    if (devices.empty() && driver_file.empty())
        throw Error("no OpenCL device was found. " + advice_for_no_device(platforms));
    // PoCL reads it at each compile, so it must stay set.
    if (is_first && std::ranges::any_of(devices, adds_loop_barriers, &FoundDevice::info))
        setenv(env::pocl_force_parallel_outer_loop.name, "0", 0);
    if (is_first) std::ranges::for_each(devices, finish_starting);
    number_devices(devices);
    apply_stand_in(devices);
    return devices;
}

}  // namespace

bool adds_loop_barriers(const DeviceInfo& device) {
    constexpr long first_that_adds = 7;
    return device.pocl_version().value_or(0) >= first_that_adds;
}

std::vector<FoundDevice> discover_devices(bool keep_driver_fpe_handler) {
    return discover(keep_driver_fpe_handler, "");
}

std::vector<FoundDevice> discover_with_one_driver(const std::string& file) {
    return discover(true, file);
}

std::future<void> start_in_background(const std::string& file) {
    std::future<void> started =
        std::async(std::launch::async, [library = dlopen(file.c_str(), RTLD_LAZY)] { platforms_of_driver(library); });
    // It loads more libraries at first, and would wait 25 ms for the dynamic linker if another driver took that now.
    started.wait_for(std::chrono::milliseconds(3));
    return started;
}

std::vector<FoundDevice> gpus_of_driver(const std::string& file) {
    std::vector<FoundDevice> devices;
    for (cl_platform_id platform : platforms_of_driver(dlopen(file.c_str(), RTLD_LAZY)))
        std::ranges::move(devices_of(cl::Platform(platform)), std::back_inserter(devices));
    number_devices(devices);
    return devices;
}

bool works_without_loader(const FoundDevice& device) {
    cl_platform_id platform = cl::Device(device.handle, true).getInfo<CL_DEVICE_PLATFORM>();
    return clGetExtensionFunctionAddressForPlatform(platform, "clIcdSetPlatformDispatchDataKHR") == nullptr;
}

std::vector<FoundDevice> select_devices(std::vector<FoundDevice> devices, const std::vector<std::string>& selectors) {
    for (const std::string& selector : selectors) {
        if (std::ranges::any_of(devices, [&](const FoundDevice& found) { return found.info.matches(selector); }))
            continue;
        std::vector<std::string> ids;
        ids.reserve(devices.size());
        for (const FoundDevice& device : devices) ids.push_back(device.info.id);
        throw InputError(fmt::format("there is no device '{}': this machine has {}", selector, join(ids)));
    }
    std::erase_if(devices, [&](const FoundDevice& device) {
        const auto takes_it = [&](const std::string& selector) { return device.info.matches(selector); };
        return !selectors.empty() && std::ranges::none_of(selectors, takes_it);
    });
    return devices;
}

std::pair<std::string, std::size_t> driver_of(const FoundDevice& device) {
    try {
        const cl::Platform platform(cl::Device(device.handle, true).getInfo<CL_DEVICE_PLATFORM>(), true);
        std::vector<cl::Device> all;
        platform.getDevices(CL_DEVICE_TYPE_ALL, &all);
        const auto own = std::ranges::find(all, device.handle, [](const cl::Device& each) { return each(); });
        return {driver_file_of(platform), own - all.begin()};
    } catch (const cl::Error& error) {
        throw Error(describe(error));
    }
}

std::string pocl_driver_file() {
    const std::vector<cl::Platform> platforms = list_platforms();
    const auto pocl = std::ranges::find_if(platforms, is_pocl);
    return pocl != platforms.end() ? driver_file_of(*pocl) : "";
}

std::string unregistered_driver_advice(const std::vector<FoundDevice>& devices) {
    if (std::ranges::any_of(devices, &DeviceInfo::is_nvidia, &FoundDevice::info)) return "";
    // A list that starts with no card's number or name hides them all, and some loaders then unload the driver.
    const std::string_view shown =
        env::cuda_visible_devices.find() != nullptr ? env::cuda_visible_devices.value() : "0";
    if (shown.find_first_of("0123456789") != 0 && !shown.starts_with("GPU-") && !shown.starts_with("MIG-")) return "";
    // One that is loaded already was registered, and found no card.
    const auto opens = [](int flags) {
        void* library = dlopen("libnvidia-opencl.so.1", RTLD_LAZY | flags);
        return library != nullptr && dlclose(library) == 0;
    };
    static const bool is_unregistered = !opens(RTLD_NOLOAD) && opens(RTLD_LOCAL);
    if (!is_unregistered) return "";
    return "NVIDIA's OpenCL library is installed but not registered, so its GPUs are not used. To register it, run: "
           "echo libnvidia-opencl.so.1 | sudo tee /etc/OpenCL/vendors/nvidia.icd (without root, put that file and "
           "the other .icd files in a folder of your own, and name it in OCL_ICD_VENDORS)";
}

}  // namespace pdlb::device
