#include "frontend/icd/direct_route.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <set>

#include "frontend/icd/objects.hpp"
// After the headers that choose the version of OpenCL.
#include "device/opencl/driver_platforms.hpp"
#include "support/descriptor.hpp"

namespace pdlb::icd {
namespace {

bool is_unsupported(std::string_view function) {
    constexpr std::array parts{"SVM",          "Pipe",           "WithIL",   "GL",           "SubDevices",
                               "NativeKernel", "BuiltInKernels", "SubGroup", "DefaultDevice"};
    return std::ranges::any_of(parts, [&](const char* part) { return function.find(part) != std::string_view::npos; });
}

/// The OpenCL functions that a loaded object takes from others.
std::set<std::string_view> linked_functions(const dl_phdr_info& object) {
    const auto address = [&](ElfW(Addr) value) {  // The loader has relocated most of them.
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return reinterpret_cast<const char*>(value < object.dlpi_addr ? value + object.dlpi_addr : value);
    };
    std::multimap<ElfW(Sxword), ElfW(Addr)> entries;
    for (const ElfW(Phdr) & header : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
        if (header.p_type != PT_DYNAMIC) continue;
        const auto* each = reinterpret_cast<const ElfW(Dyn)*>(address(object.dlpi_addr + header.p_vaddr));
        for (; each->d_tag != DT_NULL; ++each) entries.emplace(each->d_tag, each->d_un.d_ptr);
    }
    const auto value_of = [&](ElfW(Sxword) tag) { return entries.contains(tag) ? entries.find(tag)->second : 0; };
    const char* const names = address(value_of(DT_STRTAB));
    const auto is_loader = [&](const auto& each) {
        return each.first == DT_NEEDED && std::string_view(names + each.second).starts_with("libOpenCL");
    };
    std::set<std::string_view> functions;
    if (std::ranges::none_of(entries, is_loader)) return functions;
    const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(address(value_of(DT_SYMTAB)));
    for (const auto& [table, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
        const auto* first = reinterpret_cast<const ElfW(Rela)*>(address(value_of(table)));
        for (const ElfW(Rela) & relocation : std::span(first, value_of(bytes) / sizeof *first)) {
            const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
            const std::string_view name = names + symbol.st_name;
            if (symbol.st_shndx == SHN_UNDEF && name.size() > 2 && name.starts_with("cl") && std::isupper(name[2]) != 0)
                functions.insert(name);
        }
    }
    return functions;
}

cl_device_id chosen_device = nullptr;
const cl_icd_dispatch* drivers_table = nullptr;

cl_int give_chosen_device(cl_platform_id, cl_device_type type, cl_uint room, cl_device_id* devices, cl_uint* count) {
    if ((devices != nullptr && room == 0) || (devices == nullptr && count == nullptr)) return CL_INVALID_VALUE;
    try {
        check_device_type(type);
    } catch (const Failure& failure) {
        return failure.status;
    }
    if (devices != nullptr) *devices = chosen_device;
    if (count != nullptr) *count = 1;
    return CL_SUCCESS;
}

cl_context create_on_chosen_device(const cl_context_properties* properties, cl_device_type,
                                   void (*notify)(const char*, const void*, std::size_t, void*), void* data,
                                   cl_int* status) {
    return drivers_table->clCreateContext(properties, 1, &chosen_device, notify, data, status);
}

/// Through a pipe, so that read-only memory gives an error and no crash.
bool try_to_set_table(cl_platform_id platform, const cl_icd_dispatch* table) {
    std::array<int, 2> ends{-1, -1};
    const bool has_pipe = pipe2(ends.data(), O_CLOEXEC) == 0;
    const std::array owners{Descriptor(ends[0]), Descriptor(ends[1])};
    constexpr ssize_t bytes = sizeof(void*);
    return has_pipe && write(ends[1], &table, bytes) == bytes && read(ends[0], platform, bytes) == bytes;
}

/// A driver that notices its platform's table being replaced keeps its own, and shows all its devices.
void narrow(cl_platform_id platform, cl_device_id device) {
    chosen_device = device;
    drivers_table = platform->table;
    static cl_icd_dispatch narrowed = *drivers_table;
    narrowed.clGetDeviceIDs = give_chosen_device;
    narrowed.clCreateContextFromType = create_on_chosen_device;
    cl_uint count = 0;
    if (try_to_set_table(platform, &narrowed) &&
        drivers_table->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
        try_to_set_table(platform, drivers_table);
}

}  // namespace

bool links_unsupported_function() {
    const auto check_object = [](dl_phdr_info* object, std::size_t, void*) {
        constexpr std::size_t least_in_binding = 80;
        const std::set<std::string_view> functions = linked_functions(*object);
        return functions.size() < least_in_binding && std::ranges::any_of(functions, is_unsupported) ? 1 : 0;
    };
    return dl_iterate_phdr(check_object, nullptr) != 0;
}

cl_platform_id open_driver(const worker::service::Driver& driver) {
    constexpr cl_uint most = 64;
    void* const library = dlopen(driver.library.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) throw Error(std::string("its device's driver cannot be loaded: ") + dlerror());
    for (cl_platform_id platform : device::platforms_of_driver(library)) {
        std::array<char, 256> name{};
        std::array<cl_device_id, most> devices{};
        const bool has_device = platform->table->clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size(), name.data(),
                                                                   nullptr) == CL_SUCCESS &&
                                driver.platform == name.data() &&
                                platform->table->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, most, devices.data(),
                                                                nullptr) == CL_SUCCESS &&
                                devices.at(driver.device) != nullptr;
        if (!has_device) continue;
        narrow(platform, devices.at(driver.device));
        return platform;
    }
    throw Error(driver.library + " does not show its device: check what its environment hides");
}

}  // namespace pdlb::icd
