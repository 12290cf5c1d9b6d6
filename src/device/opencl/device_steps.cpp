#include "device/opencl/device_steps.hpp"

#include <algorithm>

#include "job/arguments.hpp"
#include "support/clock.hpp"

namespace pdlb::device {
namespace {

/// A long job runs at most two rounds ahead of its device, or its commands would pile up in the driver.
constexpr std::size_t commands_in_round = 256;

}  // namespace

std::size_t DeviceSteps::clock_for(const std::string& kernel) {
    const auto has_name = [&](const KernelClock& clock) { return clock.kernel->signature().name == kernel; };
    const auto index = std::size_t(std::ranges::find_if(clocks_, has_name) - clocks_.begin());
    if (index == clocks_.size()) {
        KernelClock& clock = clocks_.emplace_back(find_kernel_(kernel));
        clock.tuning = JobTuning::start(device_, attempt_, *clock.kernel, buffers_, guards_.has_guarded(clock.kernel),
                                        on_compile_);
    }
    return index;
}

void DeviceSteps::launch(const Launch& launch) {
    if (!checks_.launch(launch)) return;
    const std::size_t index = clock_for(launch.kernel);
    KernelClock& clock = clocks_[index];
    check_arguments(launch, clock.kernel->signature(), job_);
    variables_.check(clock.kernel->written(), launch);
    for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
        const auto* argument = std::get_if<BufferArgument>(&launch.arguments[position]);
        if (argument != nullptr && clock.kernel->signature().parameters[position].may_write)
            job_buffers_.make_writable(argument->buffer);
    }
    std::optional<JobGuards::GuardedLaunch> guarded = guards_.guard(clock.kernel, launch);
    ++clock.launches;
    --launches_left_;
    const bool is_tuned = clock.tuning && !guards_.is_unguarded();
    const JobTuning::Choice choice =
        is_tuned ? clock.tuning->choose(launch, buffers_, guarded.has_value()) : JobTuning::Choice{};
    try {
        enqueue(index, launch, choice, guarded);
    } catch (const Refusal&) {
        if (choice.launch == nullptr) throw;
        clock.tuning->give_up(choice);
        enqueue(index, launch, {}, guarded);
    }
    limit_queue_depth();
}

void DeviceSteps::enqueue(std::size_t index, const Launch& written, const JobTuning::Choice& choice,
                          std::optional<JobGuards::GuardedLaunch>& guarded) {
    const KernelClock& clock = clocks_[index];
    const Launch& launch = choice.launch != nullptr ? *choice.launch : written;
    LaneKernel& kernel = guarded                    ? guarded->kernel
                         : choice.kernel != nullptr ? *choice.kernel
                                                    : clock.kernel->written();
    if (guarded && clock.tuning) guarded->launch.local = clock.kernel->written().work_group_for(launch);

    const std::size_t number = clock.launches - 1;
    const bool is_for_tuning = choice.operations > 0;
    // Its time counts for itself only, and is no sample of the launches that are not timed.
    const bool stands_alone =
        choice.is_trial ||
        (!timing_.untimed && (LaunchTimes::is_early(number) || device_.info.kind == DeviceKind::cpu));
    const bool is_sampled = !timing_.untimed && (launches_left_ == 0 || LaunchTimes::is_sampled(number));
    const bool is_timed = !timing_.batched && (stands_alone || is_for_tuning || is_sampled);
    if (is_long_run_ && !launching_) launching_.lock();
    const cl::CommandQueue& queue = transfers_.queue();
    cl::Event event;
    {
        using enum DriverGate::Urgency;
        const DriverGate::Turn turn(device_.gate, is_long_run_ || timing_.batched ? low : high);
        images_.bind(queue, kernel, launch);
        const auto buffer_at = [&](BufferIndex buffer) -> const cl::Buffer& {
            return guarded && buffer == buffers_.size() ? guarded->report : buffers_[buffer]->handle();
        };
        if (kernel.enqueue(queue, guarded ? guarded->launch : launch, buffer_at, is_timed ? &event : nullptr,
                           is_long_run_ ? std::optional(job_buffers_.generation()) : std::nullopt))
            timing_.first_launch = true;
        images_.take_back(queue, clock.kernel->signature(), launch);
    }
    if (is_timed) timed_.push_back({index, !stands_alone && is_sampled, is_for_tuning, std::move(event)});
}

void DeviceSteps::stop_launching() {
    if (launching_) launching_.unlock();
}

void DeviceSteps::run() {
    if (!timing_.batched) start_s_ = now_s();
    try {
        run_steps(job_.steps, *this);
    } catch (...) {
        stop_launching();
        throw;
    }
    stop_launching();
}

void DeviceSteps::limit_queue_depth() {
    if (++commands_ % commands_in_round != 0) return;
    stop_launching();
    transfers_.end_round();
    wait_for_launches(timed_before_last_round_);
    timed_before_last_round_ = timed_.size();
    end_tuning_round();
}

void DeviceSteps::end_tuning_round() {
    for (const KernelClock& clock : clocks_) {
        if (clock.tuning) clock.tuning->end_round();
    }
}

/// Waits for the first `count` timed launches, and adds up their times.
void DeviceSteps::wait_for_launches(std::size_t count) {
    if (count == 0) return;
    transfers_.wait(timed_[count - 1].event);
    const DriverGate::Turn turn(device_.gate);
    for (const TimedLaunch& launch : std::span(timed_).first(count)) {
        const std::optional<double> seconds = seconds_by_device(launch.event);
        has_real_clock_ = has_real_clock_ || seconds;
        KernelClock& clock = clocks_[launch.clock];
        clock.times.add(seconds.value_or(0), launch.is_sample);
        if (launch.is_for_tuning) clock.tuning->note(seconds);
    }
    timed_.erase(timed_.begin(), timed_.begin() + std::ptrdiff_t(count));
}

KernelTime DeviceSteps::describe(const KernelClock& clock, double seconds) {
    KernelTime time{clock.kernel->signature().name, clock.launches, seconds};
    time.is_guarded = guards_.has_guarded(clock.kernel);
    if (clock.tuning) clock.tuning->describe(time, timing_);
    return time;
}

void DeviceSteps::wait_and_time() {
    wait_for_launches(timed_.size());
    if (!timing_.untimed) transfers_.drain();  // Otherwise its downloads follow at once.
    end_tuning_round();
    // With no clock on the device, the launches share the steps' time on the host's, unless that may hold a compile.
    if (!has_real_clock_ && timing_.first_launch) timing_.untimed = true;
    if (timing_.untimed) {
        for (const KernelClock& clock : clocks_) {
            KernelTime time = describe(clock, 0);
            if (time.is_guarded || !time.changes.empty()) timing_.untimed_kernels.push_back(std::move(time));
        }
        return;
    }
    double launches = 0;
    for (const KernelClock& clock : clocks_) launches += double(clock.launches);
    const double steps_s = now_s() - start_s_;
    for (const KernelClock& clock : clocks_) {
        const double seconds =
            has_real_clock_ ? clock.times.total_s(clock.launches) : steps_s * double(clock.launches) / launches;
        timing_.kernels.push_back(describe(clock, seconds));
    }
}

void DeviceSteps::fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern) {
    checks_.write(buffer, offset, size);
    images_.note_change(buffer);
    transfers_.fill(*buffers_[buffer], offset, size, pattern);
    limit_queue_depth();
}

void DeviceSteps::copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
                       std::size_t size) {
    checks_.copy(from, from_offset, to, to_offset, size);
    if (size == 0) return;
    images_.note_change(to);
    transfers_.queue().enqueueCopyBuffer(buffers_[from]->handle(), buffers_[to]->handle(), from_offset, to_offset,
                                         size);
    limit_queue_depth();
}

void DeviceSteps::swap(BufferIndex first, BufferIndex second) {
    checks_.swap(first, second);
    images_.note_change(first);
    images_.note_change(second);
    std::swap(buffers_[first], buffers_[second]);
}

void DeviceSteps::read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) {
    checks_.read(buffer, offset, out.size());
    const auto* borrowed = std::get_if<Borrowed>(&job_.buffers[buffer].contents);
    if (borrowed != nullptr && !borrowed->output && out.data() == borrowed->data + offset) return;  // Never written.
    stop_launching();
    try {
        transfers_.download(*buffers_[buffer], offset, out);
        guards_.fetch();
        transfers_.drain();
    } catch (...) {
        transfers_.abandon();  // `out` may not outlive this call.
        throw;
    }
    guards_.check();
}

void DeviceSteps::write(BufferIndex buffer, std::size_t offset, std::span<const std::byte> in) {
    checks_.write(buffer, offset, in.size());
    images_.note_change(buffer);
    stop_launching();
    transfers_.upload(MemorySource(in), in.size(), *buffers_[buffer], offset);
}

void DeviceSteps::call(const std::function<void(const NativeHandles&)>& code) {
    stop_launching();
    for (BufferIndex buffer = 0; buffer < buffers_.size(); ++buffer) job_buffers_.make_writable(buffer);
    guards_.fetch();
    transfers_.drain();
    guards_.check();
    NativeHandles handles{device_.context(), device_.device(), transfers_.queue()()};
    for (const auto& buffer : buffers_) handles.buffers.push_back(buffer->handle()());
    for (BufferIndex buffer = 0; buffer < buffers_.size(); ++buffer) images_.note_change(buffer);
    has_called_ = true;
    code(handles);
}

}  // namespace pdlb::device
