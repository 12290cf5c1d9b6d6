// Kernels and their launches. Arguments stay here until a launch takes them along.

#include "frontend/icd/connection.hpp"
#include "frontend/icd/ordering.hpp"

std::uint64_t _cl_kernel::local_bytes() const {
    std::uint64_t bytes = facts->local_bytes;
    for (const Argument& argument : arguments) {
        const auto* local = argument.value ? std::get_if<pdlb::icd::calls::LocalMemory>(&*argument.value) : nullptr;
        if (local != nullptr) bytes += std::min(local->bytes, UINT64_MAX - bytes);
    }
    return bytes;
}

namespace pdlb::icd {
namespace {

using ParameterKind = calls::ParameterFacts::Kind;
using Subject = calls::Query::Subject;

std::string ask_about(const _cl_kernel& kernel, Subject subject, std::uint64_t name, cl_uint index = 0) {
    return Connection::get().query({subject, name, index, kernel.program->id, kernel.name});
}

cl_kernel create_kernel(cl_program handle, const char* name) {
    _cl_program& program = _cl_program::at(handle);
    require(name != nullptr);
    require(program.is_executable(), CL_INVALID_PROGRAM_EXECUTABLE);
    if (!program.facts.contains(name)) {
        calls::Answer answer = Connection::get().ask(
            calls::Query{.subject = Subject::parameters, .program = program.id, .kernel = name}, true);
        check(answer.status);
        program.facts.emplace(name, std::move(answer.facts));
    }
    const auto kernel = std::make_shared<_cl_kernel>();
    kernel->program = program.shared_from_this();
    ++program.kernels;
    kernel->name = name;
    kernel->facts = &program.facts.at(name);
    kernel->arguments.resize(kernel->facts->parameters.size());
    return kernel->hand_out();
}

void create_all_kernels(cl_program handle, cl_uint room, cl_kernel* kernels, cl_uint* count) {
    const _cl_program& program = _cl_program::at(handle);
    require(program.is_executable(), CL_INVALID_PROGRAM_EXECUTABLE);
    const std::vector<std::string> names = program.kernel_names;
    require(kernels == nullptr || room >= names.size());
    for (std::size_t index = 0; kernels != nullptr && index < names.size(); ++index)
        kernels[index] = create_kernel(handle, names[index].c_str());
    if (count != nullptr) *count = cl_uint(names.size());
}

cl_kernel clone_kernel(cl_kernel handle) {
    const _cl_kernel& original = _cl_kernel::at(handle);
    cl_kernel clone = create_kernel(original.program.get(), original.name.c_str());
    clone->arguments = original.arguments;
    return clone;
}

template <class Handle>
Handle handle_in(const void* value) {
    Handle handle = nullptr;
    if (value != nullptr) std::memcpy(&handle, value, sizeof(void*));
    return handle;
}

/// For a binary that does not describe its parameters.
ParameterKind guess_kind(std::size_t size, const void* value) {
    if (value == nullptr) return ParameterKind::local;
    if (size != sizeof(void*)) return ParameterKind::value;
    if (_cl_sampler::exists(handle_in<cl_sampler>(value))) return ParameterKind::sampler;
    if (!_cl_mem::exists(handle_in<cl_mem>(value))) return ParameterKind::value;
    return handle_in<cl_mem>(value)->image ? ParameterKind::image : ParameterKind::pointer;
}

void set_argument(cl_kernel handle, cl_uint index, std::size_t size, const void* value) {
    _cl_kernel& kernel = _cl_kernel::at(handle);
    require(index < kernel.arguments.size(), CL_INVALID_ARG_INDEX);
    const calls::ParameterFacts& parameter = kernel.facts->parameters[index];
    const ParameterKind kind = parameter.kind != ParameterKind::unknown ? parameter.kind : guess_kind(size, value);
    _cl_kernel::Argument& argument = kernel.arguments[index];
    if (kind == ParameterKind::local) {
        require(value == nullptr, CL_INVALID_ARG_VALUE);
        require(size > 0, CL_INVALID_ARG_SIZE);
        argument = {calls::LocalMemory{size}};
    } else if (kind == ParameterKind::value) {
        require(value != nullptr, CL_INVALID_ARG_VALUE);
        // Some drivers take a wrong size, and programs that work with them must go on working.
        const auto* last = argument.value ? std::get_if<calls::Value>(&*argument.value) : nullptr;
        if (size != (last != nullptr ? last->bytes.size() : parameter.size))
            ask_about(kernel, Subject::argument_size, size, index);
        std::string bytes(static_cast<const char*>(value), size);
        if (parameter.size != 0) bytes.resize(parameter.size);
        argument = {calls::Value{std::move(bytes)}};
    } else if (kind == ParameterKind::sampler) {
        require(value != nullptr, CL_INVALID_ARG_VALUE);
        require(size == sizeof(void*), CL_INVALID_ARG_SIZE);
        argument = {_cl_sampler::at(handle_in<cl_sampler>(value)).value};
    } else {
        require(size == sizeof(void*), CL_INVALID_ARG_SIZE);
        require(value != nullptr || kind == ParameterKind::pointer, CL_INVALID_ARG_VALUE);
        if (kind == ParameterKind::pointer && handle_in<cl_mem>(value) == nullptr)
            return void(argument = {calls::NullPointer{}});
        _cl_mem& memory = _cl_mem::at(handle_in<cl_mem>(value));
        require(memory.image.has_value() == (kind == ParameterKind::image), CL_INVALID_MEM_OBJECT);
        argument = {memory.image ? calls::Argument(calls::Image{memory.id}) : memory.range(), memory.weak_from_this()};
    }
}

std::string kernel_info(cl_kernel handle, cl_kernel_info name) {
    const _cl_kernel& kernel = _cl_kernel::at(handle);
    switch (name) {
        case CL_KERNEL_FUNCTION_NAME:
            return text_info(kernel.name);
        case CL_KERNEL_NUM_ARGS:
            return value_info(cl_uint(kernel.arguments.size()));
        case CL_KERNEL_REFERENCE_COUNT:
            return value_info(kernel.references);
        case CL_KERNEL_CONTEXT:
            return value_info(kernel.program->context.get());
        case CL_KERNEL_PROGRAM:
            return value_info(kernel.program.get());
        default:
            return ask_about(kernel, Subject::kernel, name);
    }
}

std::string argument_info(cl_kernel handle, cl_uint index, cl_kernel_arg_info name) {
    const _cl_kernel& kernel = _cl_kernel::at(handle);
    require(index < kernel.arguments.size(), CL_INVALID_ARG_INDEX);
    // Other drivers may answer all the same, and their programs count on that.
    require(!kernel.program->hides_parameters || !driver_is_pocl(), CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    return ask_about(kernel, Subject::argument, name, index);
}

std::string work_group_info(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name) {
    const _cl_kernel& kernel = _cl_kernel::at(handle);
    if (device != nullptr) check_devices(1, &device);
    if (name == CL_KERNEL_WORK_GROUP_SIZE) return value_info<std::size_t>(kernel.facts->max_group_items);
    return name == CL_KERNEL_LOCAL_MEM_SIZE ? value_info<cl_ulong>(kernel.local_bytes())
                                            : ask_about(kernel, Subject::work_group, name);
}

/// Whether the device's own driver takes a range whose last work-groups are smaller.
bool may_be_non_uniform(const _cl_program& program) {
    const auto has = [&](const char* option) { return program.options.find(option) != std::string::npos; };
    if (!(has("-cl-std=CL2") || has("-cl-std=CL3")) || has("-cl-uniform-work-group-size")) return false;
    const std::string& version = drivers_info(CL_DEVICE_VERSION);
    return version.starts_with("OpenCL 2.") ||
           (version.starts_with("OpenCL 3.") &&
            device_value<cl_bool>(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT) != CL_FALSE);
}

/// Takes the sizes into `launch`, and gives the number of work-items in a group, or 0 if it is left open.
std::uint64_t take_range(calls::Launch& launch, const _cl_kernel& kernel, const std::size_t* offset,
                         const std::size_t* global, const std::size_t* local) {
    const calls::KernelFacts& facts = *kernel.facts;
    require(launch.dimensions >= 1 && launch.dimensions <= 3, CL_INVALID_WORK_DIMENSION);
    require(global != nullptr, CL_INVALID_GLOBAL_WORK_SIZE);
    std::copy_n(global, launch.dimensions, launch.global.begin());
    if (offset != nullptr) std::copy_n(offset, launch.dimensions, launch.offset.begin());
    calls::Triple group{1, 1, 1};
    if (local != nullptr) std::copy_n(local, launch.dimensions, group.begin());
    if (group[0] * group[1] * group[2] != 0 && local != nullptr) launch.local = group;
    const bool has_required = facts.required_local[0] != 0;
    if (has_required && !launch.local) launch.local = facts.required_local;
    require(!has_required || launch.local == facts.required_local, CL_INVALID_WORK_GROUP_SIZE);
    std::uint64_t items = launch.local ? 1 : 0;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        require(launch.offset.at(axis) <= UINT64_MAX - launch.global.at(axis), CL_INVALID_GLOBAL_OFFSET);
        if (!launch.local) continue;
        const std::uint64_t extent = launch.local->at(axis);
        require(extent <= device_value<std::array<std::size_t, 3>>(CL_DEVICE_MAX_WORK_ITEM_SIZES).at(axis),
                CL_INVALID_WORK_ITEM_SIZE);
        const bool is_uniform = launch.global.at(axis) % extent == 0;
        if (!is_uniform && may_be_non_uniform(*kernel.program))
            Connection::get().ask(calls::Unsupported{"clEnqueueNDRangeKernel with work-groups of unequal size"});
        require(is_uniform, CL_INVALID_WORK_GROUP_SIZE);
        items *= extent;
    }
    require(items <= device_value<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE), CL_INVALID_WORK_GROUP_SIZE);
    return items;
}

void launch_as(cl_command_type type, cl_command_queue handle, cl_kernel given, cl_uint dimensions,
               const std::size_t* offset, const std::size_t* global, const std::size_t* local, const Waits& waits) {
    _cl_command_queue& queue = _cl_command_queue::at(handle);
    _cl_kernel& kernel = _cl_kernel::at(given);
    require(kernel.program->context == queue.context, CL_INVALID_CONTEXT);
    calls::Launch launch{kernel.program->id, kernel.name, dimensions};
    const std::uint64_t items = take_range(launch, kernel, offset, global, local);
    Order order{.type = type, .program = kernel.program};
    launch.arguments.reserve(kernel.arguments.size());
    for (const auto& [value, memory] : kernel.arguments) {
        require(value.has_value(), CL_INVALID_KERNEL_ARGS);
        const bool may_write = kernel.facts->parameters[launch.arguments.size()].may_write;
        launch.arguments.push_back(*value);
        if (!std::holds_alternative<calls::Range>(*value) && !std::holds_alternative<calls::Image>(*value)) continue;
        Use& use = order.uses.emplace_back(Use{memory.lock()});
        require(use.memory != nullptr, CL_INVALID_MEM_OBJECT);
        use.writes = may_write && (use.memory->flags & CL_MEM_READ_ONLY) == 0;
    }
    // Beyond what the driver has promised or has taken before, only it can tell. Programs that tune count on its
    // status.
    const std::uint64_t local_bytes = kernel.local_bytes();
    const auto [most_items, most_bytes] = kernel.accepted.value_or(
        std::pair(kernel.facts->max_group_items, device_value<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE) / 2));
    launch.is_answered = items > most_items || local_bytes > most_bytes;
    if (std::ranges::count(launch.global, 0U) == 0) order.work = std::move(launch);
    if (enqueue(queue, std::move(order), waits))
        kernel.accepted = {std::max(items, most_items), std::max(local_bytes, most_bytes)};
}

void launch_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
                   const std::size_t* global, const std::size_t* local, cl_uint count, const cl_event* events,
                   cl_event* made) {
    launch_as(CL_COMMAND_NDRANGE_KERNEL, queue, kernel, dimensions, offset, global, local, {count, events, made});
}

void launch_task(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event* events, cl_event* made) {
    constexpr std::size_t one = 1;
    launch_as(CL_COMMAND_TASK, queue, kernel, 1, nullptr, &one, &one, {count, events, made});
}

}  // namespace

void add_kernel_functions(cl_icd_dispatch& table) {
    table.clCreateKernel = entry<create_kernel>;
    table.clCreateKernelsInProgram = entry<create_all_kernels>;
    table.clCloneKernel = entry<clone_kernel>;
    table.clRetainKernel = entry<_cl_kernel::retain>;
    table.clReleaseKernel = entry<_cl_kernel::release>;
    table.clSetKernelArg = entry<set_argument>;
    table.clGetKernelInfo = entry<kernel_info>;
    table.clGetKernelArgInfo = entry<argument_info>;
    table.clGetKernelWorkGroupInfo = entry<work_group_info>;
    table.clEnqueueNDRangeKernel = entry<launch_kernel>;
    table.clEnqueueTask = entry<launch_task>;
}

}  // namespace pdlb::icd
