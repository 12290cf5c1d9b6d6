#include "worker/remote_steps.hpp"

#include <algorithm>

#include "pdlb/error.hpp"

namespace pdlb::worker {

/// What a command takes in the log, roughly, with its arguments.
constexpr std::size_t bytes_of_command = 512;

class CommandRecorder : public StepRunner {
public:
    void launch(const Launch& launch) final { commands.emplace_back(launch); }
    void fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern) final {
        commands.emplace_back(FillStep{buffer, offset, size, {pattern.begin(), pattern.end()}});
    }
    void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
              std::size_t size) final {
        commands.emplace_back(CopyStep{from, from_offset, to, to_offset, size});
    }
    void swap(BufferIndex first, BufferIndex second) final { commands.emplace_back(SwapStep{first, second}); }
    void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) override {
        commands.emplace_back(ReadCommand{buffer, offset, out.size(), out.data()});
    }
    void write(BufferIndex buffer, std::size_t offset, std::span<const std::byte> in) override {
        commands.emplace_back(WriteCommand{buffer, offset, in.size(), const_cast<Address>(in.data())});
    }
    void call(const std::function<void(const NativeHandles&)>&) override { commands.emplace_back(CallCommand{}); }
    bool is_tracing() const override { return true; }

    std::vector<Command> commands;
};

bool has_host_steps(const JobSpec& job) {
    return std::ranges::any_of(job.steps, [](const Step& step) { return std::holds_alternative<HostStep>(step); });
}

std::vector<Command> record_commands(const JobSpec& job) {
    CommandRecorder recorder;
    run_steps(job.steps, recorder);
    return std::move(recorder.commands);
}

/// Collects commands, and sends them when the steps must wait.
class RemoteSteps::Runner final : public CommandRecorder {
public:
    explicit Runner(RemoteSteps& steps) : steps_(steps) {}

    void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) override {
        const auto* borrowed = std::get_if<Borrowed>(&steps_.job_.buffers.at(buffer).contents);
        const bool is_in_place = borrowed != nullptr && out.data() == borrowed->data + offset;
        if (is_in_place && !borrowed->output) return;  // It is never written.
        std::unique_lock lock(steps_.mutex_);
        if (is_in_place) steps_.data_.preserve(buffer);
        CommandRecorder::read(buffer, offset, out);
        wait(lock);
    }

    void write(BufferIndex buffer, std::size_t offset, std::span<const std::byte> in) override {
        std::unique_lock lock(steps_.mutex_);
        steps_.log_bytes_ += in.size();
        const bool is_kept = steps_.log_bytes_ <= max_log_bytes;
        CommandRecorder::write(buffer, offset, is_kept ? steps_.written_.emplace_back(in.begin(), in.end()) : in);
        if (!is_kept) wait(lock);
    }

    void call(const std::function<void(const NativeHandles&)>& code) override {
        std::unique_lock lock(steps_.mutex_);
        wait(lock);
        lock.unlock();
        code({});
    }

    bool is_tracing() const override { return false; }

    void add_to_log() {
        steps_.log_bytes_ += commands.size() * bytes_of_command;
        std::ranges::move(commands, std::back_inserter(steps_.log_));
        commands.clear();
    }

private:
    void wait(std::unique_lock<std::mutex>& lock) {
        add_to_log();
        steps_.wait_for_worker(lock);
    }

    RemoteSteps& steps_;
};

RemoteSteps::RemoteSteps(const JobSpec& job, CallerData& data, std::mutex& mutex, std::function<void()> on_exit)
    : job_(job), data_(data), mutex_(mutex), on_exit_(std::move(on_exit)), thread_([this] { run(); }) {}

void RemoteSteps::run() {
    runtime::mark_executor_thread();
    Runner runner(*this);
    std::optional<std::string> error;
    try {
        run_steps(job_.steps, runner);
    } catch (const std::exception& failure) {
        error = failure.what();
    } catch (...) {
        error = "the job's host code threw something that is not a std::exception";
    }
    const std::lock_guard lock(mutex_);
    runner.add_to_log();
    error_ = std::move(error);
    is_over_ = true;
    is_stopped_ ? on_exit_() : send();
}

void RemoteSteps::send() {
    if (!answer_ || (sent_ == log_.size() && !is_over_)) return;
    const auto first = log_.begin() + std::ptrdiff_t(std::exchange(sent_, log_.size()));
    std::exchange(answer_, nullptr)({0, {first, log_.end()}, is_over_, error_});
}

void RemoteSteps::wait_for_worker(std::unique_lock<std::mutex>& lock) {
    send();
    answered_.wait(lock, [&] { return is_stopped_ || done_ == log_.size(); });
    if (is_stopped_) throw Error("the job has ended");
    if (log_bytes_ <= max_log_bytes) return;
    log_.clear();
    written_.clear();
    sent_ = done_ = 0;
}

void RemoteSteps::handle(const CommandRequest& request, std::function<void(Commands)> answer) {
    if (sent_ > done_) {
        if (auto* read = std::get_if<ReadCommand>(&log_[sent_ - 1])) read->earlier = request.last_read;
        done_ = sent_;
        answered_.notify_one();
    }
    answer_ = std::move(answer);
    send();
}

bool RemoteSteps::rewind() {
    answer_ = nullptr;
    sent_ = 0;
    return log_bytes_ <= max_log_bytes;
}

bool RemoteSteps::stop() {
    answer_ = nullptr;
    is_stopped_ = true;
    answered_.notify_one();
    return is_over_;
}

}  // namespace pdlb::worker
