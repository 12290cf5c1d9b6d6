#include "device/opencl/device.hpp"

#include <algorithm>

#include "device/opencl/compiler_probes.hpp"
#include "device/opencl/device_context.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

/// OpenCL does not say whether CL_MEM_USE_HOST_PTR pins. Earlier drivers have not been measured.
bool pins_given_memory(const DeviceInfo& device) {
    constexpr long first_measured = 580;
    return device.is_nvidia() && device.driver_major() >= first_measured;
}

}  // namespace

std::shared_ptr<const Source> as_source(std::shared_ptr<DeviceBuffer> buffer) {
    return buffer;
}

DeviceContext::DeviceContext(const FoundDevice& found, const Home& home, CopyPool& shared_copy_pool,
                             TuningStore tunings, PageSource staging_pages)
    : info(found.info),
      is_pocl_cpu(info.is_pocl_cpu()),
      is_stand_in(info.kind == DeviceKind::gpu &&
                  (cl::Device(found.handle, true).getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0),
      device(found.handle, true),
      context(device),
      max_group_items(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>()),
      max_group_extents(device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>()),
      local_memory_bytes(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
      programs(context, device, info, home, std::bind_front(probe_macros, std::ref(*this))),
      memory(context, device),
      pinned(std::make_shared<PinnedMemory>(context, device)),
      copy_pool(shared_copy_pool),
      staging_slots(*pinned, copy_pool, info.lanes, is_stand_in || pins_given_memory(info), std::move(staging_pages)),
      gate(info.kind == DeviceKind::gpu),
      tuner(info, home, programs, std::move(tunings)) {}

Device::Device(const FoundDevice& found, const Home& home, CopyPool& copy_pool, TuningStore tunings,
               PageSource staging_pages) {
    if (found.info.platform == oclgrind_platform) serializes_driver_calls = true;
    try {
        context_ =
            std::make_unique<DeviceContext>(found, home, copy_pool, std::move(tunings), std::move(staging_pages));
    } catch (const cl::Error& error) {
        throw Error(describe(error));
    }
}

Device::~Device() = default;

bool Device::has_built(const ProgramSource& program, bool analyzed) const {
    return context_->programs.has(program, !analyzed);
}

bool Device::build(const ProgramSource& program, bool analyzed) {
    try {
        context_->programs.get(program, !analyzed);
        return true;
    } catch (const std::exception&) {
        return false;  // The lane that needs the program meets the same error, and has a job to report it for.
    }
}

bool Device::needs_compiler(const ProgramSource& program, bool analyzed) const {
    return context_->programs.needs_compiler(program, !analyzed);
}

CompilerPool& Device::compilers() const {
    return context_->programs.compilers();
}

bool Device::end_tuning(bool may_leave_compile) {
    return context_->tuner.close(may_leave_compile);
}

bool Device::may_have_variables(const ProgramSource& program) {
    // Under this option PoCL 3.1 accepts them, although it reports none.
    if (std::ranges::count(program.options, "-cl-std=CL2.0") > 0) return true;
    constexpr cl_program_build_info global_variable_total_size = 0x1185;  // From OpenCL 2.0, as such variables are.
    std::size_t bytes = 0;
    try {
        context_->programs.get(program, true)
            ->program.getBuildInfo(context_->device, global_variable_total_size, &bytes);
    } catch (const std::exception&) {
        return false;  // The driver is older than that, or the program does not build.
    }
    return bytes > 0;
}

std::optional<MacroValues> Device::macros(const std::vector<std::string>& names,
                                          const std::vector<std::string>& options) {
    try {
        return probe_macros(*context_, names, options);
    } catch (const std::exception&) {
        return std::nullopt;
    }
}

std::shared_ptr<std::byte> Device::allocate_pinned(std::size_t size) {
    try {
        return context_->pinned->allocate(size);
    } catch (const cl::Error& error) {
        throw Error("cannot pin " + format_bytes(size) + ": " + describe(error));
    }
}

void Device::upload_and_discard(std::span<const std::byte> bytes) {
    try {
        context_->memory.allocate(bytes.size())->write(bytes);
    } catch (const cl::Error& error) {
        throw Error(describe(error));
    }
}

void Device::allow_slack(std::size_t bytes) {
    context_->memory.allow_slack(bytes);
}

std::size_t Device::spare_bytes() const {
    return context_->memory.spare_bytes();
}

void Device::keep_spares_within(std::size_t bytes) {
    context_->memory.keep_spares_within(bytes);
}

}  // namespace pdlb::device
