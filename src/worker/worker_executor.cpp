#include "worker/worker_executor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "device/opencl/host_block.hpp"
#include "support/clock.hpp"
#include "support/host_limits.hpp"
#include "support/log.hpp"

namespace pdlb::worker {
namespace {

using JobStage = SupervisedJob::Stage;

/// Jobs that a worker does not give back within this time are not withdrawn.
constexpr std::chrono::seconds longest_recall{2};
constexpr double longest_exit_s = 10;

WorkerOptions completed(WorkerOptions options) {
    options.executor = runtime::with_defaults(std::move(options.executor));
    std::filesystem::path& model = options.executor.model;
    if (!model.empty()) model = std::filesystem::absolute(model);  // A later worker may start in another folder.
    return options;
}

}  // namespace

WorkerExecutor::WorkerExecutor(WorkerOptions options)
    : JobTracker(options.executor.max_unfinished),
      options_(completed(std::move(options))),
      image_(options_.streams, options_.source),
      copy_pool_(usable_cores() * 3 / 4),
      completer_([this] { complete_jobs(); }),
      loop_([this] { run(); }) {}

WorkerExecutor::~WorkerExecutor() {
    abort();
    wait_all();
    dismiss();
    loop_.join();
    completer_.join();
}

const std::vector<DeviceInfo>& WorkerExecutor::devices() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return phase_ != WorkerStatus::Phase::opening; });
    if (refusal_.is_input_error) throw InputError(refusal_.reason);
    if (!refusal_.reason.empty()) throw Error(refusal_.reason);
    return policy_.devices();
}

std::vector<DeviceInfo> WorkerExecutor::list_devices(const runtime::ExecutorOptions& options) {
    WorkerProcess worker(WorkerImage({}), {.executor = options, .only_lists = true});
    Channel& channel = worker.channel();
    set_blocking(channel.descriptor(), true);
    channel.flush();
    while (channel.receive()) {
        while (auto message = channel.next<WorkerMessage>()) {
            if (const auto* refusal = std::get_if<WorkerRefusal>(&*message)) throw InputError(refusal->reason);
            if (auto* ready = std::get_if<WorkerReady>(&*message)) return std::move(ready->devices);
        }
    }
    throw InputError(fmt::format("listing the devices crashed ({}): check the OpenCL drivers with clinfo",
                                 describe_exit(worker.end())));
}

std::shared_ptr<std::byte> WorkerExecutor::allocate_pinned(std::size_t size) {
    const auto block = std::make_shared<device::HostBlock>(size);
    return {block, block->bytes().data()};
}

bool WorkerExecutor::may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                               std::size_t position) {
    const Digest key = Hasher().add(program->digest).add(kernel).add(position).digest();
    const std::lock_guard lock(asking_);
    if (const auto known = writes_.find(key); known != writes_.end()) return known->second;
    const std::optional<bool> answer = ask(WriteQuestion{*program, kernel, position});
    if (answer) writes_[key] = *answer;
    return answer.value_or(true);
}

bool WorkerExecutor::wait_until_open() {
    devices();
    const std::lock_guard lock(asking_);
    return ask(OpenQuestion{}).value_or(false);
}

WorkerStatus WorkerExecutor::status() {
    const std::lock_guard lock(mutex_);
    return {phase_, refusal_.reason, restarts_, !policy_.reason_to_give_up().empty()};
}

/// Starts a worker, if there is none. No answer comes if it ends first.
std::optional<bool> WorkerExecutor::ask(const ClientMessage& question) {
    std::unique_lock lock(mutex_);
    const WorkerId id = policy_.current();
    question_ = {id, question};
    wake_loop();
    changed_.wait(lock, [&] { return !question_ || answer_; });
    question_.reset();
    return std::exchange(answer_, std::nullopt);
}

void WorkerExecutor::refresh_estimates() {
    const std::lock_guard lock(mutex_);
    const auto worker = workers_.find(policy_.current());
    if (worker != workers_.end() && !std::exchange(worker->second.estimates_are_due, true))
        send(worker->second, EstimateRequest{});
}

void WorkerExecutor::abort() {
    std::unique_lock lock(mutex_);
    if (phase_ == WorkerStatus::Phase::closed) return;
    is_aborting_ = true;
    wake_loop();
    changed_.wait(lock, [&] { return !is_aborting_ || phase_ == WorkerStatus::Phase::closed; });
}

void WorkerExecutor::dismiss() {
    const std::lock_guard lock(mutex_);
    if (!close_by_s_) close_by_s_ = now_s() + longest_exit_s;
    wake_loop();
}

void WorkerExecutor::close() {
    wait_all();
    dismiss();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return phase_ == WorkerStatus::Phase::closed; });
}

runtime::JobHandles WorkerExecutor::submit(std::vector<runtime::Submission> submissions) {
    Jobs jobs;
    jobs.reserve(submissions.size());
    for (runtime::Submission& submission : submissions)
        jobs.push_back(std::make_shared<SupervisedJob>(std::move(submission)));
    const bool suits_inbox = jobs.size() == 1 && !options_.session.dry_run && Inbox::suits(jobs.front()->submission());
    if (suits_inbox && inbox_.try_add(jobs.front())) return {jobs.front()};
    link_producers(jobs);
    std::vector<std::vector<std::size_t>> needs;  // A plan is made by the worker, from all the jobs at once.
    if (options_.session.dry_run) {
        for (const Pointer& job : jobs) needs.push_back(std::exchange(job->submission().after_in_batch, {}));
    }

    const std::lock_guard lock(mutex_);
    admit_inbox(false);
    // The caller may hold a lock that a callback needs, so those that end at once are left to the thread.
    track(jobs, ended_);
    for (std::size_t position = 0; position < needs.size(); ++position) {
        SupervisedJob& job = *jobs[position];
        for (const std::size_t earlier : needs[position]) {  // A worker knows nothing of commands.
            if (job.submission().command || !jobs.at(earlier)->submission().command)
                job.needs.push_back(jobs.at(earlier)->id);
        }
    }
    admit(jobs);
    if (suits_inbox) admit_inbox(true);
    return {jobs.begin(), jobs.end()};
}

/// For jobs that have just been tracked.
void WorkerExecutor::admit(const Jobs& jobs) {
    Jobs ready;
    for (const Pointer& job : jobs) {
        if (job->as_producer != nullptr) job->as_producer->job = job->id;
        if (graph_.is_ready(job->id)) ready.push_back(job);
    }
    make_ready(ready, ended_);
    if (!ended_.empty()) has_ended_.notify_one();
}

/// The inbox is open only while jobs are unfinished, and never fills the pool, so no wait needs to look into it.
void WorkerExecutor::admit_inbox(bool may_open) {
    const std::size_t limit = options_.executor.max_unfinished;
    const bool is_open =
        may_open && inbox_.is_streaming() && (!unfinished_.empty() || !inbox_.is_empty()) && unfinished_.size() < limit;
    const Jobs jobs = inbox_.take(is_open ? limit - unfinished_.size() - 1 : 0);
    track(jobs, ended_);
    admit(jobs);
    if (is_open) wake_loop();  // From now on, it must look in time.
}

void WorkerExecutor::wake() {
    if (unfinished_.empty()) admit_inbox(true);
}

/// Before a call that looks for jobs among the unfinished ones.
void WorkerExecutor::flush_inbox() {
    if (inbox_.is_empty()) return;
    const std::lock_guard lock(mutex_);
    admit_inbox(true);
}

void WorkerExecutor::release(const std::vector<runtime::Release>& jobs) {
    flush_inbox();
    JobTracker::release(jobs);
}

std::size_t WorkerExecutor::cancel(const runtime::JobHandles& jobs) {
    flush_inbox();
    return JobTracker::cancel(jobs);
}

void WorkerExecutor::cancel_all() {
    flush_inbox();
    JobTracker::cancel_all();
}

std::vector<bool> WorkerExecutor::withdraw(const std::vector<runtime::JobHandles>& groups) {
    flush_inbox();
    return JobTracker::withdraw(groups);
}

void WorkerExecutor::link_producers(const Jobs& jobs) {
    std::shared_ptr<Producers> producers;
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        SupervisedJob& job = *jobs[position];
        const runtime::Submission& given = job.submission();
        if (!given.file_job || (given.file_job->makers.empty() && given.file_job->entry.published.empty())) continue;
        if (!producers) producers = std::make_shared<Producers>();
        job.producers = producers;
        job.for_each_source([](Producer& producer, std::size_t) { ++producer.consumers; });
        if (given.file_job->entry.published.empty()) continue;
        job.as_producer = &(*producers)[position];
        job.as_producer->again = {
            .job = given.job, .on_start = given.on_start, .file_job = std::make_shared<io::FileJob>(*given.file_job)};
    }
}

void WorkerExecutor::make_ready(const Jobs& jobs, Jobs& /*ending*/) {
    for (const Pointer& job : jobs) {
        if (job->stage != JobStage::blocked) continue;
        job->stage = JobStage::ready;
        double& timeout_s = job->submission().job.timeout_s;
        if (timeout_s == 0) timeout_s = options_.timeout_s;
        job->submission().command ? commands_.add(job->id, job->submission(), job->needs)
                                  : policy_.add(job->id, timeout_s);
        wake_loop();
    }
}

bool WorkerExecutor::can_stop(const SupervisedJob& job) const {
    return job.stage == JobStage::blocked || (!job.has_started && policy_.is_waiting(job.id)) ||
           commands_.is_waiting(job.id);
}

void WorkerExecutor::end_early(const Pointer& job, Status status, std::string error, Jobs& ending) {
    policy_.remove(job->id);
    commands_.remove(job->id);
    job->outcome = {status, std::move(error)};
    note_end(*job);
    ending.push_back(job);
}

void WorkerExecutor::recall(std::unique_lock<std::mutex>& lock, const Jobs& jobs, bool may_give_up) {
    std::map<WorkerId, JobRecall> recalls;
    for (const Pointer& job : jobs) {
        if (const auto id = job->has_started ? std::nullopt : policy_.worker_of(job->id))
            recalls[*id].jobs.push_back(job->id);
    }
    if (recalls.empty()) return;
    for (auto& [id, request] : recalls) {
        ++workers_.at(id).recalls_due;
        send(workers_.at(id), std::move(request));
    }
    ++recalls_;
    const auto has_answers = [&] {
        return std::ranges::none_of(
            workers_, [&](const auto& entry) { return recalls.contains(entry.first) && entry.second.recalls_due > 0; });
    };
    may_give_up ? void(changed_.wait_for(lock, longest_recall, has_answers)) : changed_.wait(lock, has_answers);
    --recalls_;
    wake_loop();
}

/// The worker that has the unsaved buffers that the job starts from. If no one worker has, the jobs that make them go
/// to `reruns`, and this one must wait for them. Jobs that pass buffers to or from a private job are private too.
std::optional<WorkerId> WorkerExecutor::place(const Pointer& job, Jobs& reruns) {
    if (!job->submission().file_job) return place_steps(job, reruns);
    std::set<Producer*> unsaved;
    std::set<std::optional<WorkerId>> holders;
    job->for_each_source([&](Producer& producer, std::size_t product) {
        if (options_.session.dry_run || !producer.products[product].saved_path.empty()) return;
        unsaved.insert(&producer);
        holders.insert(producer.holder);
    });
    const auto is_private = [&](std::optional<WorkerId> id) { return id && policy_.takes_private_jobs(*id); };
    if (!policy_.is_private(job->id) && std::ranges::any_of(holders, is_private)) {
        policy_.make_private(job->id);
        return std::nullopt;
    }
    const std::optional<WorkerId> home = policy_.home_of(job->id);
    if (holders.empty() || holders == std::set{home}) return home;
    if (holders.size() == 1 && *holders.begin() && !policy_.is_private(job->id)) return *holders.begin();

    job->stage = JobStage::blocked;
    for (Producer* producer : unsaved) {
        if (producer->holder == home) continue;
        if (!std::exchange(producer->is_unfinished, true)) {
            release_products(*producer);
            runtime::Submission again = producer->again;
            again.on_finish = [on_start = again.on_start](const Outcome&) {
                if (on_start) on_start({.phase = runtime::JobStart::Phase::requeued});
            };
            const Pointer& rerun = reruns.emplace_back(std::make_shared<SupervisedJob>(std::move(again)));
            rerun->producers = job->producers;
            rerun->as_producer = producer;
            rerun->for_each_source([](Producer& source, std::size_t) { ++source.consumers; });
            track({rerun}, ended_);
            if (policy_.is_private(job->id)) policy_.make_private(rerun->id);
            producer->job = rerun->id;
        }
        graph_.add_edge(producer->job, job->id);
    }
    return std::nullopt;
}

/// Likewise for a job that was built by calls, which waits for the replay of each kept buffer that its worker lacks.
std::optional<WorkerId> WorkerExecutor::place_steps(const Pointer& job, Jobs& reruns) {
    job->may_be_replayed = !policy_.is_private(job->id) && !job->replayed;
    if (job->replayed && !job->data) job->submission().job = job->replayed->replay_job();
    const std::optional<WorkerId> home = policy_.home_of(job->id);
    const std::vector<std::shared_ptr<Lineage>> missing = shared_->missing_in(home.value(), job->submission().job);
    if (missing.empty()) return home;
    job->stage = JobStage::blocked;
    for (const std::shared_ptr<Lineage>& lineage : missing) graph_.add_edge(replay(lineage, reruns), job->id);
    return std::nullopt;
}

/// Submits the replay, unless it is under way, and those that it needs. Those that are ready go to `reruns`.
runtime::JobId WorkerExecutor::replay(const std::shared_ptr<Lineage>& lineage, Jobs& reruns) {
    if (lineage->replay && unfinished_.contains(*lineage->replay)) return *lineage->replay;
    std::vector<runtime::JobId> needs;
    for (const DataVersion& input : lineage->inputs) {
        if (input.lacks_copy()) needs.push_back(replay(input.lineage, reruns));
    }
    PDLB_LOG(info, "worker", "'{}' is replayed for the buffers that it kept", lineage->job.name);
    const auto job = std::make_shared<SupervisedJob>(
        runtime::Submission{.job = {.name = lineage->job.name + ", replayed for its kept buffers"}});
    job->replayed = lineage;
    track({job}, ended_);
    for (const runtime::JobId needed : needs) graph_.add_edge(needed, job->id);
    if (needs.empty()) reruns.push_back(job);
    return lineage->replay.emplace(job->id);
}

void WorkerExecutor::release_products(Producer& producer) {
    if (!producer.holder) return;
    Worker& worker = workers_.at(*std::exchange(producer.holder, std::nullopt));
    worker.producers.erase(&producer);
    worker.released_products.push_back(producer.job);
    wake_loop();
}

/// For a job that has its outcome.
void WorkerExecutor::note_end(SupervisedJob& job) {
    job.stage = JobStage::ending;
    job.for_each_source([&](Producer& producer, std::size_t) {
        if (--producer.consumers == 0) release_products(producer);
    });
    if (Producer* const producer = std::exchange(job.as_producer, nullptr)) {
        producer->is_unfinished = false;
        if (producer->consumers == 0) release_products(*producer);
    }
    job.producers.reset();
}

/// Passes on the outcomes that the policy and the command runner have decided. Jobs that succeeded did so in the worker
/// `from`.
void WorkerExecutor::take_ends(std::optional<WorkerId> from) {
    for (JobEnd& end : policy_.take_ends()) {
        const Pointer job = unfinished_.at(end.job);
        const Status status = end.outcome.status;
        job->outcome = std::move(end.outcome);
        job->staged = std::move(end.staged);
        if (job->as_producer != nullptr && status == Status::done) {
            job->as_producer->products = end.file.products;
            job->as_producer->holder = from;
            workers_.at(from.value()).producers.insert(job->as_producer);
        }
        if (job->data && status == Status::done) {
            const Outcome& run = job->outcome;
            job->data->note_run(from.value(), policy_.devices().at(run.device.value_or(0)).id, run.end_s - run.start_s);
        }
        if (job->submission().file_job) job->submission().file_job->result = std::move(end.file);
        note_end(*job);
        // Host code may still be at work on the caller's memory. The job then ends when that has returned.
        if (!job->steps || job->steps->stop()) ended_.push_back(job);
        stop_after(status);
    }
    for (auto& [id, outcome] : commands_.take_ends()) {
        const Pointer job = unfinished_.at(id);
        job->outcome = std::move(outcome);
        note_end(*job);
        ended_.push_back(job);
        stop_after(job->outcome.status);
    }
    for (std::string& warning : commands_.take_warnings()) {
        if (all_warnings_.insert(warning).second) warnings_.push_back(std::move(warning));
    }
    if (!ended_.empty() || !warnings_.empty()) has_ended_.notify_one();
}

/// Under `fail_fast`, lets no more jobs start once one has failed.
void WorkerExecutor::stop_after(Status status) {
    const bool failed = status == Status::failed || status == Status::timeout;
    if (!failed || !options_.session.fail_fast || options_.session.dry_run || std::exchange(is_stopping_, true)) return;
    stop_blocked_jobs();
    commands_.end_waiting(Status::cancelled, "it was cancelled");
    for (auto& [id, worker] : workers_) send(worker, StopRequest{});
}

void WorkerExecutor::stop_blocked_jobs() {
    for (const Pointer& job : all_unfinished()) {
        if (job->stage == JobStage::blocked) end_early(job, Status::cancelled, "it was cancelled", ended_);
    }
}

void WorkerExecutor::complete_jobs() {
    runtime::mark_executor_thread();
    std::unique_lock lock(mutex_);
    for (;;) {
        has_ended_.wait(lock,
                        [&] { return !ended_.empty() || !warnings_.empty() || phase_ == WorkerStatus::Phase::closed; });
        if (ended_.empty() && warnings_.empty()) return;
        Jobs ended = std::exchange(ended_, {});
        const std::vector<std::string> warnings = std::exchange(warnings_, {});
        lock.unlock();
        for (const std::string& warning : warnings) options_.executor.warn(warning);
        for (const Pointer& job : ended) {
            try {
                if (job->data && job->outcome.status == Status::done) job->data->commit(job->staged, copy_pool_);
            } catch (const std::exception& error) {
                job->outcome.status = Status::failed;
                job->outcome.error = error.what();
            }
        }
        lock.lock();
        for (const Pointer& job : ended) {
            if (job->data && job->outcome.status == Status::done) job->data->hand_over_copies(job->replayed.get());
            if (job->replayed && job->outcome.status == Status::failed)
                warnings_.push_back(fmt::format("job '{}' failed: {}", job->name, job->outcome.error));
        }
        conclude(lock, std::move(ended));
    }
}

}  // namespace pdlb::worker
