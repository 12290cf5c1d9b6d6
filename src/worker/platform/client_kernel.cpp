#include "worker/platform/client_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/opencl/commands.hpp"
#include "device/opencl/stray_messages.hpp"
#include "support/log.hpp"

namespace pdlb::worker::platform {
namespace {

using ParameterKind = ParameterFacts::Kind;

constexpr std::size_t longest_tuning_round = 256;

ParameterFacts facts_of(const Parameter& parameter) {
    using enum Parameter::Kind;
    const ParameterKind kind = parameter.kind == value     ? ParameterKind::value
                               : parameter.kind == local   ? ParameterKind::local
                               : parameter.kind == image   ? ParameterKind::image
                               : parameter.kind == sampler ? ParameterKind::sampler
                                                           : ParameterKind::pointer;
    return {kind, kind == ParameterKind::value ? parameter.size : 0, parameter.may_write};
}

ParameterFacts facts_from_driver(const cl::Kernel& kernel, cl_uint position) {
    try {
        if (kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(position) == "sampler_t") return {ParameterKind::sampler};
        if (kernel.getArgInfo<CL_KERNEL_ARG_ACCESS_QUALIFIER>(position) != CL_KERNEL_ARG_ACCESS_NONE)
            return {ParameterKind::image};
        const auto space = kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(position);
        return {space == CL_KERNEL_ARG_ADDRESS_LOCAL     ? ParameterKind::local
                : space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? ParameterKind::value
                                                         : ParameterKind::pointer};
    } catch (const cl::Error&) {
        return {};  // A binary need not describe its parameters.
    }
}

bool suits(const Argument& argument, const ParameterFacts& parameter) {
    const auto* value = std::get_if<Value>(&argument);
    switch (parameter.kind) {
        case ParameterKind::value:
            return value != nullptr && (parameter.size == 0 || parameter.size == value->bytes.size());
        case ParameterKind::pointer:
            return std::holds_alternative<Range>(argument) || std::holds_alternative<NullPointer>(argument);
        case ParameterKind::local:
            return std::holds_alternative<LocalMemory>(argument);
        case ParameterKind::image:
            return std::holds_alternative<Image>(argument);
        case ParameterKind::sampler:
            return std::holds_alternative<Sampler>(argument);
        default:
            return true;
    }
}

/// Integers become numbers, which tuning can make constant. Any other value keeps its bits.
void assign_value(job::Argument& argument, const Value& value, const Parameter* parameter) {
    const auto bytes = std::as_bytes(std::span(value.bytes));
    const std::optional<DataType> type = parameter != nullptr ? parameter->type : std::nullopt;
    if (type && type->width == 1 && !is_floating(type->scalar) && type->size() == bytes.size()) {
        if (!std::holds_alternative<NumberArgument>(argument)) argument = NumberArgument{{0}};
        std::get<NumberArgument>(argument).values[0] = decode_scalar(type->scalar, bytes.data());
        return;
    }
    if (!std::holds_alternative<BytesArgument>(argument)) argument = BytesArgument{};
    std::get<BytesArgument>(argument).bytes.assign(bytes.begin(), bytes.end());
}

Extent extent_of(const Triple& sizes, std::size_t dimensions) {
    return {{sizes[0], sizes[1], sizes[2]}, dimensions};
}

}  // namespace

ClientKernel::ClientKernel(std::shared_ptr<const ClientProgram> program, const std::string& name,
                           const service::ServeClient& client, Stream& stream, SessionMemory& memory)
    : program_(std::move(program)),
      is_known_(client.is_known),
      stream_(stream),
      memory_(memory),
      device_(stream.context()),
      guards_(attempt_, std::bind_front(&SessionMemory::zeroed, &memory), stream.transfers()),
      launch_{name},
      use_{name},
      time_{name} {
    if (name.starts_with(kernel::ProgramVariants::prefix)) throw cl::Error(CL_INVALID_KERNEL_NAME, "clCreateKernel");
    const runtime::DeviceProgram* known = program_->known.get();
    if (const KernelSignature* signature = known != nullptr ? known->signature_of(name) : nullptr) {
        const auto build = [this](const ProgramSource& source, const KernelSignature& its) {
            // A guarded form is slow to compile, and often soon gives way to one with more checks.
            const auto built = device_.programs.get(source, false, device::ProgramCache::Saving::when_built_again);
            return std::make_unique<device::LaneKernel>(device_, source, built, its.name, &its, on_compile_);
        };
        variants_ = std::make_shared<device::KernelVariants>(
            std::make_unique<device::LaneKernel>(device_, *program_->source, program_->built, name, signature,
                                                 on_compile_),
            known->guards, build, on_compile_);
        variants_->skips_stray_pixels = true;  // So do drivers, and programs round their ranges up.
        plain_ = variants_->written().handle();
        if (predict::has_counted_loops(*known->analysis->find(name))) counted_ = known->analysis->find(name);
        attempt_.program = program_->source.get();
        attempt_.has_first_forms = program_->source != known->source;
        if (client.tune) attempt_.variants = known->variants;
    } else {
        plain_ = cl::Kernel(program_->handle, name.c_str());
    }
    describe_parameters();
}

void ClientKernel::describe_parameters() {
    const cl_uint count = plain_.getInfo<CL_KERNEL_NUM_ARGS>();
    for (cl_uint position = 0; position < count; ++position) {
        facts_.parameters.push_back(variants_ ? facts_of(variants_->signature().parameters.at(position))
                                              : facts_from_driver(plain_, position));
    }
    std::ranges::copy(plain_.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(device_.device),
                      facts_.required_local.begin());
    facts_.max_group_items = plain_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device_.device);
    facts_.local_bytes = plain_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device_.device);
    job_.buffers.resize(count);
    launch_.arguments.resize(count);
}

void ClientKernel::take_arguments(const Launch& call) {
    if (!std::ranges::equal(call.arguments, facts_.parameters, suits))
        throw Error(fmt::format("the arguments of kernel '{}' do not suit its parameters", call.kernel));
    launch_.global = extent_of(call.global, call.dimensions);
    launch_.local = call.local ? extent_of(*call.local, call.dimensions) : Extent{};
    launch_.offset = call.offset != Triple{} ? extent_of(call.offset, call.dimensions) : Extent{};
    buffers_.resize(call.arguments.size());
    for (std::size_t position = 0; position < call.arguments.size(); ++position) {
        const Argument& given = call.arguments[position];
        job::Argument& argument = launch_.arguments[position];
        if (const auto* value = std::get_if<Value>(&given)) {
            assign_value(argument, *value, variants_ ? &variants_->signature().parameters[position] : nullptr);
        } else if (const auto* range = std::get_if<Range>(&given)) {
            buffers_[position] = memory_.buffer_for(*range);
            job_.buffers[position].bytes = range->size;
            argument = BufferArgument{position};
        } else if (const auto* image = std::get_if<Image>(&given)) {
            const SessionMemory::BoundImage bound = memory_.image_for(image->image);
            buffers_[position] = bound.buffer;
            job_.buffers[position].image = bound.layout;
            argument = BufferArgument{position};
        } else if (const auto* local = std::get_if<LocalMemory>(&given)) {
            argument = LocalArgument{local->bytes};
        } else if (std::holds_alternative<Sampler>(given)) {
            argument = SamplerArgument{};
        } else {
            argument = NullArgument{};
        }
    }
}

/// Sets the images and the samplers.
void ClientKernel::bind_others(cl::Kernel& kernel, const Launch& call) {
    for (cl_uint position = 0; position < call.arguments.size(); ++position) {
        if (const auto* image = std::get_if<Image>(&call.arguments[position])) {
            kernel.setArg(position, memory_.image_for(image->image).image);
        } else if (const auto* wanted = std::get_if<Sampler>(&call.arguments[position])) {
            cl::Sampler& sampler = samplers_[*wanted];
            if (sampler() == nullptr)
                sampler = {device_.context, wanted->is_normalized, wanted->addressing, wanted->filter};
            kernel.setArg(position, sampler);
        }
    }
}

void ClientKernel::launch_plainly(const Launch& call, cl::Event* event) {
    KernelSignature signature;
    for (const Argument& argument : call.arguments) {
        const bool is_other = std::holds_alternative<Image>(argument) || std::holds_alternative<Sampler>(argument);
        signature.parameters.push_back({.kind = is_other ? Parameter::Kind::image : Parameter::Kind::value});
    }
    device::set_arguments(plain_, launch_, signature, [&](BufferIndex at) { return buffers_[at]->handle(); });
    bind_others(plain_, call);
    stream_.queue().enqueueNDRangeKernel(plain_, device::as_range(launch_.offset), device::as_range(launch_.global),
                                         device::as_range(launch_.local), nullptr, event);
    attempt_.timing.first_launch = true;
}

void ClientKernel::launch_variant(const Launch& call, const device::JobTuning::Choice& choice,
                                  std::optional<device::JobGuards::GuardedLaunch>& guarded, cl::Event* event) {
    const job::Launch& chosen = choice.launch != nullptr ? *choice.launch : launch_;
    device::LaneKernel& written = variants_->written();
    device::LaneKernel& kernel = guarded ? guarded->kernel : choice.kernel != nullptr ? *choice.kernel : written;
    if (guarded) guarded->launch.local = written.work_group_for(chosen);
    const auto buffer_at = [&](BufferIndex at) -> const cl::Buffer& {
        return guarded && at == buffers_.size() ? guarded->report : buffers_[at]->handle();
    };
    const cl::CommandQueue& queue = stream_.queue();
    const device::DriverGate::Turn turn(device_.gate);
    bind_others(kernel.handle(), call);
    if (kernel.enqueue(queue, guarded ? guarded->launch : chosen, buffer_at, event))
        attempt_.timing.first_launch = true;
}

bool ClientKernel::is_worth_timing() const {
    constexpr double long_launch_s = 100e-6;
    const bool is_sampled =
        device::LaunchTimes::is_early(use_.launches) || device::LaunchTimes::is_sampled(use_.launches);
    if (device_.tuner.is_timing_costly()) return is_sampled && !is_known_;
    return is_sampled || last_s_ >= long_launch_s;
}

/// A launch that would hold a GPU for seconds counts too. Working that out takes longer than a launch, so it is done
/// only when an integer or the range is far larger than before.
bool ClientKernel::may_be_endless() {
    constexpr double most_operations = 1e13;
    constexpr double most_operations_of_item = 1e9;
    if (counted_ == nullptr) return true;
    largest_numbers_.resize(launch_.arguments.size() + 1, -1);
    bool has_grown = false;
    for (std::size_t position = 0; position < largest_numbers_.size(); ++position) {
        const bool is_range = position == launch_.arguments.size();
        const auto* number = is_range ? nullptr : std::get_if<NumberArgument>(&launch_.arguments[position]);
        const double size = is_range ? launch_.global.count() : number != nullptr ? double(number->values[0]) : 0;
        const double unsigned_size = size < 0 ? 0x1p32 - size : size;
        if (unsigned_size <= 2 * largest_numbers_[position]) continue;
        largest_numbers_[position] = unsigned_size;
        has_grown = true;
    }
    if (!has_grown) return false;
    const kernel::LaunchWork& work = variants_->work_of(*counted_, launch_);
    return work.busiest_operations > most_operations_of_item || work.work_items * work.operations > most_operations;
}

std::optional<service::Isolation> ClientKernel::launch(const Launch& call, service::Isolation has,
                                                       const Stream::OnTime& on_time) {
    using service::Isolation;
    if (!variants_ && has != Isolation::complete) return Isolation::complete;
    const std::unique_ptr<decltype(buffers_), void (*)(decltype(buffers_)*)> lent(&buffers_,
                                                                                  [](auto* it) { it->clear(); });
    take_arguments(call);
    attempt_.requires_guards = has != Isolation::complete;
    std::optional<device::JobGuards::GuardedLaunch> guarded;
    try {
        if (auto made = variants_ ? guards_.guard(variants_, launch_) : std::nullopt) guarded.emplace(std::move(*made));
    } catch (const kernel::Unguardable& reason) {
        PDLB_LOG(debug, "rewrite", "kernel '{}' cannot be guarded: {}", call.kernel, reason.what());
        return Isolation::complete;
    }
    // Only the end of its worker can stop a kernel, and a misaligned access ends that worker.
    if (has == Isolation::none && (variants_->signature().may_be_misaligned || may_be_endless()))
        return Isolation::exclusive;
    if (launches_left_in_round_ == 0 && times_due_to_tuning_ > 0) stream_.take_times();
    if (launches_left_in_round_ == 0 && times_due_to_tuning_ == 0) begin_round(guarded.has_value());
    launches_left_in_round_ -= launches_left_in_round_ > 0 ? 1 : 0;

    using Choice = device::JobTuning::Choice;
    Choice choice = tuning_ && !is_unguarded() ? tuning_->choose(launch_, buffers_, guarded.has_value()) : Choice{};
    cl::Event event;
    cl::Event* const wanted = on_time || choice.operations > 0 || is_worth_timing() ? &event : nullptr;
    try {
        variants_ ? launch_variant(call, choice, guarded, wanted) : launch_plainly(call, wanted);
    } catch (const device::Refusal&) {
        if (choice.launch == nullptr) {
            tuning_.reset();  // It may be waiting for this launch's time.
            attempt_.variants.reset();
            throw;
        }
        tuning_->give_up(std::exchange(choice, {}));
        launch_variant(call, choice, guarded, wanted);
    }
    const bool is_sample = device::LaunchTimes::is_sampled(use_.launches) && !choice.is_trial;
    use_.add(launch_);
    if (wanted == nullptr) return std::nullopt;
    const bool is_for_tuning = choice.operations > 0;
    times_due_to_tuning_ += is_for_tuning ? 1 : 0;
    stream_.note_event(std::move(event),
                       [self = shared_from_this(), is_for_tuning, is_sample, on_time](std::optional<double> seconds) {
                           self->last_s_ = seconds.value_or(0);
                           self->times_.add(self->last_s_, is_sample);
                           self->times_due_to_tuning_ -= is_for_tuning ? 1 : 0;
                           if (is_for_tuning && self->tuning_) self->tuning_->note(seconds);
                           if (on_time) on_time(seconds);
                       });
    return std::nullopt;
}

void ClientKernel::fetch_reports() {
    if (!has_reports()) return;
    stream_.note_transfer();  // The guards use the queue directly, and it may have drained since the launch.
    guards_.fetch();
}

/// A round is as long as all before it, up to a limit. Its samples are this launch and the latest earlier ones.
void ClientKernel::begin_round(bool is_guarded) {
    end_round();
    launches_left_in_round_ = std::clamp<std::size_t>(use_.launches, 1, longest_tuning_round);
    if (!attempt_.variants) return;
    KernelUse expected{use_.kernel, launches_left_in_round_, {launch_}};
    const auto is_alike = [&](const job::Launch& other) {
        return other.global.dimensions == launch_.global.dimensions;
    };
    std::ranges::copy_if(std::span(use_.samples).last(std::min<std::size_t>(use_.samples.size(), 2)),
                         std::back_inserter(expected.samples), is_alike);
    round_profile_.kernels = {std::move(expected)};
    tuning_ = device::JobTuning::start(device_, attempt_, *variants_, buffers_, is_guarded, on_compile_);
}

void ClientKernel::end_round() {
    if (!tuning_) return;
    tuning_->end_round();
    time_.launches = use_.launches;
    tuning_->describe(time_, attempt_.timing);
    tuning_.reset();
}

void ClientKernel::add_to(service::Usage& usage) {
    if (use_.launches == 0) return;
    end_round();
    time_.launches = use_.launches;
    time_.seconds = times_.total_s(use_.launches);
    time_.is_guarded = has_reports();
    usage.timing.kernels.push_back(time_);
    usage.timing.untimed = usage.timing.untimed || times_.is_empty();
    usage.timing.first_launch = usage.timing.first_launch || attempt_.timing.first_launch;
    std::ranges::copy(attempt_.warnings, std::back_inserter(usage.warnings));
    if (!variants_)
        usage.warnings.push_back(device::describe_unguarded(use_.kernel, "pdlb cannot analyse its program"));

    const JobProfile profile{.kernels = {use_}, .launches = use_.launches, .memory = std::size_t(usage.data.memory)};
    const kernel::ProgramAnalysis* analysis = program_->known ? program_->known->analysis.get() : nullptr;
    usage.kernels.push_back(predict::describe_job(job_, profile, analysis).kernels.front());
}

}  // namespace pdlb::worker::platform
