#include "pool/split_run.hpp"

#include <algorithm>
#include <set>

#include "base/clock.hpp"
#include "job/sources.hpp"
#include "opencl/host_block.hpp"
#include "pool/split_choice.hpp"

namespace pdlb::core {
namespace {

/// The parts' callbacks keep it alive.
class SplitRun : public std::enable_shared_from_this<SplitRun> {
public:
    SplitRun(std::shared_ptr<Ticket> ticket, Dispatcher& dispatcher, DataStore& store, CopyCrew& crew)
        : ticket_(std::move(ticket)),
          job_(ticket_->work->job()),
          division_(*ticket_->work->division),
          dispatcher_(dispatcher),
          store_(store),
          crew_(crew) {
        ticket_->outcome.status = Status::done;
    }

    void start(std::size_t count) {
        std::vector<Submission> parts;
        try {
            for (BufferIndex index = 0; index < job_.buffers.size(); ++index) buffers_.push_back(prepare(index));
            const auto programs = programs_of_parts();
            for (std::size_t index = 0; index < count; ++index) {
                parts.push_back(submission_of(division_.part(index, count)));
                parts.back().job.program =
                    *std::ranges::find_if(programs, [](const auto& each) { return each != nullptr; });
                parts.back().device_programs = programs;
                if (index < job_.split->forced_devices.size())
                    parts.back().job.device = job_.split->forced_devices[index];
            }
        } catch (const std::exception& error) {
            fail(error.what());
            return dispatcher_.end_split(ticket_);
        }
        unfinished_ = count;
        dispatcher_.submit(std::move(parts));
    }

private:
    struct WholeBuffer {
        std::shared_ptr<const Source> source;  // Of its first contents.
        Contents common;                       // For every part, if it does not divide.
        std::shared_ptr<HostBlock> result;     // Where its final contents are put together, if they are wanted.
    };

    /// By device, with null for those that cannot take the job.
    std::vector<std::shared_ptr<const ProgramSource>> programs_of_parts() const {
        const Work& work = *ticket_->work;
        std::vector<std::shared_ptr<const ProgramSource>> programs(work.program->size());
        for (std::size_t device = 0; device < programs.size(); ++device) {
            if (!ticket_->outcome.predicted[device]) continue;
            const DeviceProgram& whole = work.program_on(device);
            programs[device] =
                division_.program_of_parts(*whole.source, *whole.signature_of(work.profile.kernels.front().kernel));
        }
        return programs;
    }

    WholeBuffer prepare(BufferIndex index) const {
        const BufferSpec& spec = job_.buffers[index];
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
        if (spec.delivered || spec.publish) whole.result = std::make_shared<HostBlock>(spec.bytes);
        return whole;
    }

    bool is_gathered(BufferIndex index) const {
        return buffers_[index].result && division_.is_written(index) && !is_borrowed(index);
    }
    bool is_borrowed(BufferIndex index) const { return std::holds_alternative<Borrowed>(job_.buffers[index].contents); }

    std::byte* place_of(BufferIndex index, Interval part) const {
        return buffers_[index].result->bytes().data() + division_.slice(index, part).begin;
    }

    BufferSpec buffer_of(BufferIndex index, Interval part) const {
        BufferSpec spec = job_.buffers[index];
        const Interval slice = division_.slice(index, part);
        if (!division_.divides(index)) {
            spec.contents = buffers_[index].common;
        } else if (auto* borrowed = std::get_if<Borrowed>(&spec.contents)) {
            borrowed->data += slice.begin;
            borrowed->output = borrowed->output && division_.is_written(index);
        } else if (!std::holds_alternative<Filled>(spec.contents)) {
            spec.contents = tail_source(buffers_[index].source, spec.bytes, slice.begin);
        }
        if (division_.divides(index)) spec.image.reset();
        spec.bytes = slice.size();
        spec.readonly = !division_.is_written(index);
        spec.delivered = is_gathered(index);
        if (spec.delivered) spec.room_for_delivery = place_of(index, part);
        spec.publish = nullptr;
        return spec;
    }

    Submission submission_of(Interval part) {
        const auto self = shared_from_this();
        Submission submission{{.name = job_.name, .device = job_.device}};
        for (BufferIndex index = 0; index < buffers_.size(); ++index)
            submission.job.buffers.push_back(buffer_of(index, part));
        submission.job.steps = {division_.launch_of(part)};
        submission.job.deliver = [self, part](Outputs outputs) { self->gather(part, outputs); };
        submission.on_start = [self](const JobStart& start) { self->note_start(start); };
        submission.on_finish = [self, part](const Outcome& outcome) { self->note_end(part, outcome); };
        submission.teaches = ticket_->work->submission.teaches;
        submission.is_part = true;
        return submission;
    }

    void gather(Interval part, Outputs outputs) const {
        for (BufferIndex index = 0; index < buffers_.size(); ++index) {
            if (!is_gathered(index) || outputs[index].data() == place_of(index, part)) continue;
            crew_.read(MemorySource(outputs[index]), 0, {place_of(index, part), outputs[index].size()});
        }
    }

    /// The job's owner hears of each device until a part has run there.
    void note_start(JobStart start) {
        const std::lock_guard lock(mutex_);
        const bool is_of_compile =
            start.phase == JobStart::Phase::compiling || start.phase == JobStart::Phase::compiled;
        if (start.phase == JobStart::Phase::requeued || (running_on_.contains(start.device) && !is_of_compile)) return;
        if (start.phase == JobStart::Phase::running) running_on_.insert(start.device);
        start.is_split = true;
        start.predicted_s = std::max(start.predicted_s, ticket_->outcome.pooled_s());
        if (const auto& on_start = ticket_->work->submission.on_start) on_start(start);
    }

    void note_end(Interval part, const Outcome& ended) {
        std::unique_lock lock(mutex_);
        Outcome& outcome = ticket_->outcome;
        if (ended.device) {
            outcome.parts.push_back({*ended.device, ended.lane, part.begin, part.size(), ended.start_s, ended.end_s});
        }
        if (ended.status != Status::done && (outcome.status == Status::done || (ended.device_lost && !lost_))) {
            fail(ended.error);
            outcome.device_lost = ended.device_lost;
            if (ended.device_lost) lost_ = ended.device;
        }
        if (--unfinished_ > 0) return;
        lock.unlock();
        finish();
    }

    void fail(std::string error) {
        ticket_->outcome.status = Status::failed;
        ticket_->outcome.error = std::move(error);
    }

    void deliver() const {
        std::vector<std::span<const std::byte>> outputs(buffers_.size());
        for (BufferIndex index = 0; index < buffers_.size(); ++index) {
            const WholeBuffer& whole = buffers_[index];
            if (whole.result && !is_gathered(index)) crew_.read(*whole.source, 0, whole.result->bytes());
            if (job_.buffers[index].delivered) outputs[index] = whole.result->bytes();
        }
        if (job_.deliver) job_.deliver(outputs);
        for (BufferIndex index = 0; index < buffers_.size(); ++index) {
            const std::shared_ptr<HostBlock>& result = buffers_[index].result;
            if (job_.buffers[index].publish)
                store_.publish(job_.buffers[index], std::make_shared<MemorySource>(result->bytes(), result));
        }
    }

    void finish() {
        Outcome& outcome = ticket_->outcome;
        sum_up_parts(outcome);
        if (lost_) outcome.device = lost_;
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
        dispatcher_.end_split(ticket_);
    }

    const std::shared_ptr<Ticket> ticket_;
    const JobSpec& job_;  // These two last until the job is ended.
    const Division& division_;
    Dispatcher& dispatcher_;
    DataStore& store_;
    CopyCrew& crew_;
    std::vector<WholeBuffer> buffers_;

    std::mutex mutex_;
    std::size_t unfinished_ = 0;
    std::set<std::size_t> running_on_;
    std::optional<std::size_t> lost_;
};

}  // namespace

void run_in_parts(const std::shared_ptr<Ticket>& ticket, std::size_t count, Dispatcher& dispatcher, DataStore& store,
                  CopyCrew& crew) {
    std::make_shared<SplitRun>(ticket, dispatcher, store, crew)->start(count);
}

}  // namespace pdlb::core
