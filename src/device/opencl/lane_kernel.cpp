#include "device/opencl/lane_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "device/opencl/commands.hpp"
#include "device/opencl/compiler_probes.hpp"
#include "device/opencl/work_groups.hpp"
#include "job/images.hpp"
#include "kernel/rewrite/work_group.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

cl::Kernel create_kernel(const cl::Program& program, const std::string& name) {
    std::vector<std::string> names;
    std::istringstream list(program.getInfo<CL_PROGRAM_KERNEL_NAMES>());
    for (std::string known; std::getline(list, known, ';');) {
        // PoCL puts this before the name of each built-in function, and so of a kernel that has such a name.
        constexpr std::string_view prefix = "_cl_";
        names.push_back(known.starts_with(prefix) ? known.substr(prefix.size()) : known);
        if (known == name || names.back() == name) return {program, known.c_str()};
        if (known.starts_with(kernel::ProgramVariants::prefix)) names.pop_back();
    }
    if (names.empty()) throw InputError(fmt::format("the program has no kernels: declare `kernel void {}(...)`", name));
    throw InputError(fmt::format("the program has no kernel '{}': did you mean '{}'? It has {}", name,
                                 nearest_name(name, names), join(names)));
}

Parameter parameter_from_driver(const cl::Kernel& kernel, cl_uint position) {
    Parameter parameter{.name = kernel.getArgInfo<CL_KERNEL_ARG_NAME>(position),
                        .type_name = kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(position)};
    std::erase(parameter.type_name, '*');
    // A pointer to rows takes a buffer of their elements, and one to an atomic type takes its plain numbers.
    parameter.type_name.resize(std::min(parameter.type_name.find('['), parameter.type_name.size()));
    constexpr std::string_view atomic = "atomic_";
    parameter.type =
        DataType::parse(parameter.type_name.substr(parameter.type_name.starts_with(atomic) ? atomic.size() : 0));
    if (parameter.type) parameter.size = parameter.type->size();

    const auto space = kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(position);
    if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL) parameter.kind = Parameter::Kind::global;
    if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT) parameter.kind = Parameter::Kind::constant;
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) parameter.kind = Parameter::Kind::local;
    if (parameter.type_name == "sampler_t") parameter.kind = Parameter::Kind::sampler;
    parameter.may_write = parameter.kind != Parameter::Kind::constant;  // A kernel may cast `const` away.
    if (const auto access = kernel.getArgInfo<CL_KERNEL_ARG_ACCESS_QUALIFIER>(position);
        access != CL_KERNEL_ARG_ACCESS_NONE) {
        parameter.kind = Parameter::Kind::image;
        parameter.may_write = access != CL_KERNEL_ARG_ACCESS_READ_ONLY;
    }
    return parameter;
}

KernelSignature signature_from_driver(DeviceContext& device, const ProgramSource& source, const cl::Kernel& kernel,
                                      const std::string& name) {
    KernelSignature signature{name};
    const cl_uint count = kernel.getInfo<CL_KERNEL_NUM_ARGS>();
    for (cl_uint position = 0; position < count; ++position) {
        Parameter& parameter = signature.parameters.emplace_back(parameter_from_driver(kernel, position));
        if (parameter.kind == Parameter::Kind::image) parameter.channel_types = channel_types_named_in(source.text);
        if (!parameter.type && !parameter.is_image_or_sampler() && parameter.type_name != "void")
            probe_type(device, source, parameter);
    }
    return signature;
}

std::string format_extent(const Extent& extent) {
    return fmt::format("[{}]", fmt::join(std::span(extent.sizes).first(extent.dimensions), ", "));
}

/// Any driver may compile for each work-group size. PoCL also compiles for an offset, and for a range that is wider
/// than 16 bits; and with no local size, it takes one from the global size.
BuiltProgram::Variant variant_of(const Launch& launch, const Extent& local, bool is_pocl) {
    const auto [x, y, z] = is_pocl && local.dimensions == 0 ? launch.global.sizes : local.sizes;
    if (!is_pocl) return {x, y, z};
    return {x, y, z, (launch.has_offset() ? 1U : 0U) + (local.dimensions == 0 ? 2U : 0U),
            is_wide_for_pocl(launch) ? 1U : 0U};
}

}  // namespace

LaneKernel::LaneKernel(DeviceContext& device, const ProgramSource& source, std::shared_ptr<BuiltProgram> program,
                       const std::string& name, const KernelSignature* signature, const CompileListener& on_compile)
    : device_(device),
      on_compile_(on_compile),
      program_(std::move(program)),
      kernel_(create_kernel(program_->program, name)),
      signature_(signature != nullptr ? *signature : signature_from_driver(device, source, kernel_, name)),
      required_local_(kernel_.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device.device)),
      own_local_bytes_(kernel_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device.device)) {}

Extent LaneKernel::work_group_for(const Launch& launch) const {
    Extent local = launch.local;
    if (required_local_[0] != 0) {
        const Extent required{required_local_, launch.global.dimensions};
        for (std::size_t axis = 0; axis < 3; ++axis) {
            const bool agrees = axis >= local.dimensions || local.sizes.at(axis) == required.sizes.at(axis);
            if (agrees && launch.global.sizes.at(axis) % required.sizes.at(axis) == 0) continue;
            throw InputError(
                fmt::format("kernel '{}' requires the local size {}: give that, and a global size that "
                            "it divides",
                            launch.kernel, format_extent({required_local_, 3})));
        }
        local = required;
    } else if (local.dimensions == 0 && signature_.sees_group) {
        local = kernel::fixed_work_group(launch, signature_);
        if (local.count() > double(device_.max_group_items))
            local = kernel::largest_work_group(launch.global, device_.max_group_items);
    } else if (local.dimensions == 0 && device_.info.kind == DeviceKind::cpu) {
        local = choose_cpu_work_group(launch.global, signature_, device_.info.compute_units, device_.max_group_items);
    }
    check_limits(launch, local);
    return local;
}

BuiltProgram::Variant LaneKernel::variant_for(const Launch& launch) const {
    return variant_of(launch, work_group_for(launch), device_.info.platform == pocl_platform);
}

void LaneKernel::check_limits(const Launch& launch, const Extent& local) const {
    // The kernel's own limit is left to the launch: NVIDIA's driver reports 256 for kernels that run with 1,024.
    bool fits = local.count() <= double(device_.max_group_items);
    for (std::size_t axis = 0; axis < local.dimensions; ++axis) {
        fits = fits && local.sizes.at(axis) <= device_.max_group_extents.at(axis);
    }
    if (!fits) {
        throw Refusal(fmt::format(
            "kernel '{}' has the local size {}, and the device takes {} work-items in a group, "
            "within [{}]: use a smaller one",
            launch.kernel, format_extent(local), device_.max_group_items, fmt::join(device_.max_group_extents, ", ")));
    }
    std::size_t local_bytes = own_local_bytes_;
    for (const Argument& argument : launch.arguments) {
        const auto* memory = std::get_if<LocalArgument>(&argument);
        if (memory != nullptr) local_bytes += std::min(memory->bytes, SIZE_MAX - local_bytes);
    }
    if (local_bytes > device_.local_memory_bytes) {
        throw Refusal(fmt::format("kernel '{}' needs {} of local memory, and the device has {}", launch.kernel,
                                  format_bytes(local_bytes), format_bytes(device_.local_memory_bytes)));
    }
    const auto stack_bytes = std::size_t(local.count()) * signature_.private_bytes;
    if (device_.info.kind == DeviceKind::cpu && stack_bytes > thread_stack_bytes()) {
        throw Refusal(
            fmt::format("kernel '{}' would overflow the stack: a work-group's private arrays take {} of {}. "
                        "Use a smaller local size, or a buffer for the arrays",
                        launch.kernel, format_bytes(stack_bytes), format_bytes(thread_stack_bytes())));
    }
}

bool LaneKernel::enqueue(const cl::CommandQueue& queue, const Launch& launch, const BufferAt& buffer_at,
                         cl::Event* event, std::optional<std::uint64_t> run) {
    const Extent local = work_group_for(launch);
    if (std::exchange(last_run_, run) != run) given_.forget();
    set_arguments(kernel_, launch, signature_, buffer_at, run ? &given_ : nullptr);
    const auto enqueue = [&](const std::vector<cl::Event>* after, cl::Event* made) {
        try {
            queue.enqueueNDRangeKernel(kernel_, as_range(launch.offset), as_range(launch.global), as_range(local),
                                       after, made);
        } catch (const cl::Error& error) {
            if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE) throw;
            throw Refusal(
                fmt::format("kernel '{}' cannot be launched with the global size {} and the local size {}: {}",
                            launch.kernel, format_extent(launch.global), format_extent(local), describe(error)));
        }
    };
    std::optional<LaunchExclusion::Hold> hold;  // Only a stand-in has several lanes on PoCL.
    if (device_.is_stand_in) hold.emplace(device_.stand_in_launches, launch);
    const bool is_pocl = device_.is_pocl_cpu || (device_.is_stand_in && device_.info.platform == pocl_platform);
    const BuiltProgram::Variant variant = variant_of(launch, local, is_pocl);
    const bool is_first =
        std::exchange(last_variant_, variant) != variant && program_->note_launch(launch.kernel, variant);
    if (is_first && is_pocl) {
        cl::Event made = launch_and_compile(device_.info, device_.context, queue, enqueue, on_compile_);
        if (event != nullptr) *event = std::move(made);
    } else {
        enqueue(nullptr, event);
    }
    if (hold) queue.finish();
    return is_first;
}

}  // namespace pdlb::device
