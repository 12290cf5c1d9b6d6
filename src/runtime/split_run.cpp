#include "runtime/split_run.hpp"

#include <algorithm>
#include <set>

#include "device/opencl/host_block.hpp"
#include "job/sources.hpp"
#include "runtime/split_choice.hpp"
#include "support/clock.hpp"

namespace pdlb::runtime {
namespace {

/// The parts' callbacks keep it alive.
class SplitRun : public std::enable_shared_from_this<SplitRun> {
public:
    SplitRun(std::shared_ptr<LocalJob> job, Dispatcher& dispatcher, DataStore& store, device::CopyPool& copy_pool)
        : job_(std::move(job)),
          spec_(job_->work->job()),
          partition_(*job_->work->partition),
          dispatcher_(dispatcher),
          store_(store),
          copy_pool_(copy_pool) {
        job_->outcome.status = Status::done;
    }

    void start(std::size_t count) {
        std::vector<Submission> parts;
        try {
            for (BufferIndex index = 0; index < spec_.buffers.size(); ++index) buffers_.push_back(prepare(index));
            const auto programs = programs_of_parts();
            for (std::size_t index = 0; index < count; ++index) {
                parts.push_back(submission_of(partition_.part(index, count)));
                parts.back().job.program =
                    *std::ranges::find_if(programs, [](const auto& each) { return each != nullptr; });
                parts.back().device_programs = programs;
                if (index < spec_.split->forced_devices.size())
                    parts.back().job.device = spec_.split->forced_devices[index];
            }
        } catch (const std::exception& error) {
            fail(error.what());
            return dispatcher_.end_split(job_);
        }
        unfinished_ = count;
        dispatcher_.submit(std::move(parts));
    }

private:
    struct WholeBuffer {
        std::shared_ptr<const Source> source;       // Of its first contents.
        Contents common;                            // For every part, if it does not divide.
        std::shared_ptr<device::HostBlock> result;  // Where its final contents are put together, if they are wanted.
    };

    /// By device, with null for those that cannot take the job.
    std::vector<std::shared_ptr<const ProgramSource>> programs_of_parts() const {
        const Work& work = *job_->work;
        std::vector<std::shared_ptr<const ProgramSource>> programs(work.program->size());
        for (std::size_t device = 0; device < programs.size(); ++device) {
            if (!job_->outcome.predicted[device]) continue;
            const DeviceProgram& whole = work.program_on(device);
            programs[device] =
                partition_.program_of_parts(*whole.source, *whole.signature_of(work.profile->kernels.front().kernel));
        }
        return programs;
    }

    WholeBuffer prepare(BufferIndex index) const {
        const BufferSpec& spec = spec_.buffers[index];
        WholeBuffer whole{.common = spec.contents};
        if (const auto* filled = std::get_if<Filled>(&spec.contents)) {
            whole.source = pattern_source(*filled);
        } else if (const auto* borrowed = std::get_if<Borrowed>(&spec.contents)) {
            whole.source = borrowed->source(spec.bytes);
            whole.common = std::make_shared<SharedData>(whole.source);
        } else if (const auto* source = std::get_if<std::shared_ptr<const Source>>(&spec.contents)) {
            whole.source = piecewise_source(*source, spec.bytes);
            whole.common = std::make_shared<SharedData>(whole.source);
        } else {
            whole.source = piecewise_source(store_.source_of(spec), spec.bytes);
        }
        if (spec.delivered || spec.publish) whole.result = std::make_shared<device::HostBlock>(spec.bytes);
        return whole;
    }

    bool is_gathered(BufferIndex index) const {
        return buffers_[index].result && partition_.is_written(index) && !is_borrowed(index);
    }
    bool is_borrowed(BufferIndex index) const {
        return std::holds_alternative<Borrowed>(spec_.buffers[index].contents);
    }

    std::byte* place_of(BufferIndex index, kernel::Interval part) const {
        return buffers_[index].result->bytes().data() + partition_.slice(index, part).begin;
    }

    BufferSpec buffer_of(BufferIndex index, kernel::Interval part) const {
        BufferSpec spec = spec_.buffers[index];
        const kernel::Interval slice = partition_.slice(index, part);
        if (!partition_.divides(index)) {
            spec.contents = buffers_[index].common;
        } else if (auto* borrowed = std::get_if<Borrowed>(&spec.contents)) {
            borrowed->data += slice.begin;
            borrowed->output = borrowed->output && partition_.is_written(index);
        } else if (!std::holds_alternative<Filled>(spec.contents)) {
            spec.contents = tail_source(buffers_[index].source, spec.bytes, slice.begin);
        }
        if (partition_.divides(index)) spec.image.reset();
        spec.bytes_before = slice.begin;
        spec.bytes_after = spec.bytes - slice.end;
        spec.bytes = slice.size();
        spec.readonly = !partition_.is_written(index);
        spec.delivered = is_gathered(index);
        if (spec.delivered) spec.room_for_delivery = place_of(index, part);
        spec.publish = nullptr;
        return spec;
    }

    Submission submission_of(kernel::Interval part) {
        const auto self = shared_from_this();
        Submission submission{{.name = spec_.name, .device = spec_.device, .tune = spec_.tune}};
        for (BufferIndex index = 0; index < buffers_.size(); ++index)
            submission.job.buffers.push_back(buffer_of(index, part));
        submission.job.steps = {partition_.launch_of(part)};
        submission.job.deliver = [self, part](Outputs outputs) { self->gather(part, outputs); };
        submission.on_start = [self](const JobStart& start) { self->note_start(start); };
        submission.on_finish = [self, part](const Outcome& outcome) { self->note_end(part, outcome); };
        submission.feeds_history = job_->work->submission.feeds_history;
        submission.wants_kernel_times = job_->work->submission.wants_kernel_times;
        submission.stopped_after_s = job_->work->submission.stopped_after_s;
        submission.is_part = true;
        return submission;
    }

    void gather(kernel::Interval part, Outputs outputs) const {
        for (BufferIndex index = 0; index < buffers_.size(); ++index) {
            if (!is_gathered(index) || outputs[index].data() == place_of(index, part)) continue;
            copy_pool_.read(MemorySource(outputs[index]), 0, {place_of(index, part), outputs[index].size()});
        }
    }

    /// The job's owner is notified of each device until a part has run there.
    void note_start(JobStart start) {
        const std::lock_guard lock(mutex_);
        const bool is_of_compile =
            start.phase == JobStart::Phase::compiling || start.phase == JobStart::Phase::compiled;
        if (start.phase == JobStart::Phase::requeued || (running_on_.contains(start.device) && !is_of_compile)) return;
        if (start.phase == JobStart::Phase::running) running_on_.insert(start.device);
        start.is_split = true;
        start.predicted_s = std::max(start.predicted_s, job_->outcome.pooled_s());
        if (const auto& on_start = job_->work->submission.on_start) on_start(start);
    }

    void note_end(kernel::Interval part, const Outcome& ended) {
        std::unique_lock lock(mutex_);
        Outcome& outcome = job_->outcome;
        if (ended.device) {
            outcome.parts.push_back({*ended.device, ended.lane, part.begin, part.size(), ended.start_s, ended.end_s});
            timings_.push_back({*ended.device, ended.timing});
        }
        if (ended.status != Status::done && (outcome.status == Status::done || (ended.device_lost && !lost_))) {
            fail(ended.error);
            outcome.device_lost = ended.device_lost;
            outcome.is_unguardable = ended.is_unguardable;
            if (ended.device_lost) lost_ = ended.device;
        }
        if (--unfinished_ > 0) return;
        lock.unlock();
        finish();
    }

    void fail(std::string error) {
        job_->outcome.status = Status::failed;
        job_->outcome.error = std::move(error);
    }

    void deliver() const {
        std::vector<std::span<const std::byte>> outputs(buffers_.size());
        for (BufferIndex index = 0; index < buffers_.size(); ++index) {
            const WholeBuffer& whole = buffers_[index];
            if (whole.result && !is_gathered(index)) copy_pool_.read(*whole.source, 0, whole.result->bytes());
            if (spec_.buffers[index].delivered) outputs[index] = whole.result->bytes();
        }
        if (spec_.deliver) spec_.deliver(outputs);
        for (BufferIndex index = 0; index < buffers_.size(); ++index) {
            const std::shared_ptr<device::HostBlock>& result = buffers_[index].result;
            if (spec_.buffers[index].publish)
                store_.publish(spec_.buffers[index], std::make_shared<MemorySource>(result->bytes(), result));
        }
    }

    void finish() {
        Outcome& outcome = job_->outcome;
        sum_up_parts(outcome);
        if (lost_) outcome.device = lost_;
        if (outcome.device)
            outcome.timing = merge_kernel_times(job_->work->profile->kernels.front().kernel, timings_, *outcome.device);
        outcome.timing.steps_s = outcome.end_s - outcome.start_s;
        Stopwatch watch;
        try {
            if (outcome.status == Status::done) deliver();
        } catch (const std::exception& error) {
            fail(error.what());
        }
        outcome.timing.deliver_s = watch.lap();
        if (outcome.device) outcome.end_s = now_s();
        buffers_.clear();
        dispatcher_.end_split(job_);
    }

    const std::shared_ptr<LocalJob> job_;
    const JobSpec& spec_;  // These two last until the job is ended.
    const kernel::Partition& partition_;
    Dispatcher& dispatcher_;
    DataStore& store_;
    device::CopyPool& copy_pool_;
    std::vector<WholeBuffer> buffers_;

    std::mutex mutex_;
    std::size_t unfinished_ = 0;
    std::set<std::size_t> running_on_;
    std::optional<std::size_t> lost_;
    std::vector<PartTiming> timings_;
};

}  // namespace

Timing merge_kernel_times(const std::string& kernel, std::span<const PartTiming> parts, std::size_t device) {
    Timing whole;
    for (const PartTiming& part : parts) {
        whole.explored = whole.explored || part.timing.explored;
        for (const KernelTime& time : part.timing.kernels) {
            KernelTime& sum =
                whole.kernels.empty() ? whole.kernels.emplace_back(KernelTime{kernel}) : whole.kernels.front();
            sum.launches += time.launches;
            sum.seconds += time.seconds;
            sum.is_guarded = sum.is_guarded || time.is_guarded;
            if (part.device != device) continue;
            sum.changes = time.changes;
            sum.speedup = time.speedup;
        }
    }
    return whole;
}

void run_in_parts(const std::shared_ptr<LocalJob>& job, std::size_t count, Dispatcher& dispatcher, DataStore& store,
                  device::CopyPool& copy_pool) {
    std::make_shared<SplitRun>(job, dispatcher, store, copy_pool)->start(count);
}

}  // namespace pdlb::runtime
