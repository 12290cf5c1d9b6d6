#include "opencl/discovery.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <mutex>

#include "base/text.hpp"
#include "opencl/cl.hpp"

namespace pdlb::core {
namespace {

/// Drivers built on LLVM put their own handlers on a dozen signals when they start, and give the thread another stack
/// for them. This puts the earlier ones back.
class SignalHandlersKept {
public:
    explicit SignalHandlersKept(int except) : except_(except) {
        for (int number = 1; number < standard_signals; ++number) sigaction(number, nullptr, &handlers_.at(number));
        sigaltstack(nullptr, &stack_);
    }
    SignalHandlersKept(const SignalHandlersKept&) = delete;
    SignalHandlersKept& operator=(const SignalHandlersKept&) = delete;
    ~SignalHandlersKept() {
        for (int number = 1; number < standard_signals; ++number) {
            if (number != except_) sigaction(number, &handlers_.at(number), nullptr);
        }
        sigaltstack(&stack_, nullptr);
    }

private:
    static constexpr int standard_signals = 32;
    std::array<struct sigaction, standard_signals> handlers_{};
    stack_t stack_{};
    int except_;
};

/// Each lane is a thread that copies data for its job. Beyond 12 the host's memory is the limit.
unsigned staging_lanes() {
    return std::clamp(usable_cores() * 3 / 4, 3U, 12U);
}

std::string pci_address_of(const cl::Device& device) {
    if (device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_pci_bus_info") == std::string::npos) return "";
    const auto bus = device.getInfo<CL_DEVICE_PCI_BUS_INFO_KHR>();
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus.pci_domain, bus.pci_bus, bus.pci_device, bus.pci_function);
}

DeviceInfo describe_device(const cl::Platform& platform, const cl::Device& device) {
    DeviceInfo info;
    const bool is_cpu = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
    info.kind = is_cpu ? DeviceKind::cpu : DeviceKind::gpu;
    info.name = device.getInfo<CL_DEVICE_NAME>();
    info.platform = platform.getInfo<CL_PLATFORM_NAME>();
    info.driver = device.getInfo<CL_DRIVER_VERSION>();
    info.compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>();
    info.clock_mhz = device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>();
    info.shares_host_memory = is_cpu || device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_TRUE;
    info.has_double = device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_fp64") != std::string::npos;
    if (device.getInfo<CL_DEVICE_IMAGE_SUPPORT>() == CL_TRUE) {
        info.max_image_width = device.getInfo<CL_DEVICE_IMAGE2D_MAX_WIDTH>();
        info.max_image_height = device.getInfo<CL_DEVICE_IMAGE2D_MAX_HEIGHT>();
    }
    // A card also holds the driver's own data, and buffers that are reused are a little larger than their jobs need.
    info.memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>() / 20 * (info.shares_host_memory ? 20 : 17);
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

bool is_cpu_device(const FoundDevice& device) {
    return device.info.kind == DeviceKind::cpu;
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
    const char* id = std::getenv("PDLB_TREAT_AS_GPU");
    for (FoundDevice& device : devices) {
        if (id == nullptr || device.info.id != id) continue;
        device.info.kind = DeviceKind::gpu;
        device.info.shares_host_memory = false;
        device.info.lanes = staging_lanes();
    }
    number_devices(devices);
}

}  // namespace

unsigned usable_cores() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

std::vector<FoundDevice> discover_devices(bool keep_driver_fpe_handler) {
    static std::mutex one_at_a_time;  // Or one thread would save, and later put back, what another's driver installed.
    const std::lock_guard lock(one_at_a_time);
    const SignalHandlersKept handlers(keep_driver_fpe_handler ? SIGFPE : 0);

    std::vector<FoundDevice> devices;
    for (const cl::Platform& platform : list_platforms()) {
        const bool has_cpu = std::ranges::any_of(devices, is_cpu_device);
        for (FoundDevice& device : devices_of(platform)) {
            const bool is_known = std::ranges::count(devices, device.handle, &FoundDevice::handle) > 0;
            if (!is_known && !(has_cpu && is_cpu_device(device))) devices.push_back(std::move(device));
        }
    }
    if (devices.empty()) {
        const std::string advice = unregistered_driver_advice(devices);
        throw Error("no OpenCL device was found. For the CPU, install PoCL: apt install pocl-opencl-icd. " +
                    (!advice.empty() ? advice
                                     : "For a GPU, install its maker's driver: nvidia-opencl-icd, intel-opencl-icd, or "
                                       "for AMD mesa-opencl-icd or ROCm"));
    }
    number_devices(devices);
    apply_stand_in(devices);
    return devices;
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

std::string unregistered_driver_advice(const std::vector<FoundDevice>& devices) {
    const auto is_nvidia = [](const FoundDevice& device) { return device.info.platform.starts_with("NVIDIA"); };
    if (std::ranges::any_of(devices, is_nvidia)) return "";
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

}  // namespace pdlb::core
