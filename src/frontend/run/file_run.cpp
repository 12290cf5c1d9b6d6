#include "frontend/run/file_run.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "support/clock.hpp"
#include "support/text.hpp"

namespace pdlb::run {
namespace {

std::optional<Digest> digest_if_few(const io::JobFile& file, const std::vector<std::string>& devices) {
    constexpr std::size_t most_jobs = 32;  // To predict more would itself delay a GPU's start.
    if (file.entries.size() > most_jobs) return std::nullopt;
    Hasher hasher;
    hasher.add(file.path.native()).add(join(devices));
    for (const io::JobEntry& entry : file.entries) {
        if (!entry.needs.empty()) return std::nullopt;
        hasher.add(entry.name);
    }
    return hasher.digest();
}

}  // namespace

using WorkerPhase = worker::WorkerStatus::Phase;

FileRun::FileRun(RunContext& context, Listener on_end, Printer print, bool needs_only_summary)
    : context_(context),
      on_end_(std::move(on_end)),
      print_(std::move(print)),
      folds_(needs_only_summary &&
             std::ranges::all_of(file_.entries, &std::vector<io::JobIndex>::empty, &io::JobEntry::needs)),
      executor_(worker_options()) {
    note_new_entries();
}

worker::WorkerOptions FileRun::worker_options() {
    worker::WorkerOptions options = context_.options.worker;
    options.streams = context_.console.worker_streams();
    if (!context_.options.shares_stdout()) options.streams.out = options.streams.err;
    options.session.keeps_records = true;
    if (!context_.options.reads_stdin()) options.session.few_jobs = digest_if_few(file_, options.executor.devices);
    options.executor.warn = [this](const std::string& text) { post(std::bind_front(context_.console.warner(), text)); };
    options.on_change = [this] {
        if (opened_s_ == 0) opened_s_ = now_s();
        wakeup_.raise();
    };
    return options;
}

void FileRun::post(std::function<void()> event, bool wakes) {
    const std::lock_guard lock(mutex_);
    if (wakes && !std::exchange(is_woken_, true)) wakeup_.raise();
    events_.push_back(std::move(event));
}

void FileRun::open_journal(const std::filesystem::path& path) {
    constexpr int lock_retry_ms = 50;
    if (report_.dry_run) return;
    bool told = false;
    journal_.emplace(path, context_.console.warner(), [&] {
        if (context_.options.reads_stdin()) {  // The other stream may never end.
            context_.console.warn(
                fmt::format("another run has {}, so this one keeps no journal: give it --out", path.string()));
            return false;
        }
        if (!std::exchange(told, true)) {
            context_.console.tell(fmt::format(
                "waiting for another run, which has {}; with --out, runs need not wait for each other", path.string()));
        }
        pollfd watched{context_.signals.descriptor(), POLLIN, 0};
        poll(&watched, 1, lock_retry_ms);
        return context_.signals.received() == 0;
    });
}

void FileRun::note_new_entries() {
    identities_.note_new_entries();
    report_.unlisted += file_.entries.size() - jobs_.size();
    jobs_.resize(file_.entries.size());
    if (!folds_) list_jobs(jobs_.size());
}

void FileRun::list_jobs(std::size_t end) {
    if (report_.jobs.empty()) report_.jobs.reserve(end - std::min(end, report_.folded.count));
    for (; jobs_.size() - report_.unlisted < end; --report_.unlisted)
        report_.jobs.push_back(report::JobReport::of(file_.entries[jobs_.size() - report_.unlisted]));
}

void FileRun::fold_ended_jobs() {
    constexpr std::size_t least_folded = 4096;
    while (folds_ && ended_up_to_ < jobs_.size() && jobs_[ended_up_to_].has_ended) ++ended_up_to_;
    // Folding moves the later jobs, so it waits until those are not many more.
    const std::size_t later = jobs_.size() - report_.unlisted - ended_up_to_;
    if (ended_up_to_ - folded_up_to_ >= std::max(least_folded, later / 4))
        report_.fold(std::exchange(folded_up_to_, ended_up_to_), ended_up_to_);
}

std::size_t FileRun::device_position(const std::string& id) {
    const auto position =
        std::size_t(std::ranges::find(report_.devices, id, &DeviceInfo::id) - report_.devices.begin());
    if (position == report_.devices.size()) report_.devices.push_back({id});
    return position;
}

void FileRun::set_ended(io::JobIndex job, Outcome outcome, io::FileResult result) {
    list_jobs(job + 1);
    report::JobReport& report = report_.job(job);
    report.outcome = std::move(outcome);
    report.params = std::move(result.params);
    report.values = std::move(result.values);
    jobs_[job].has_ended = true;
    if (!result.products.empty()) products_[job] = std::move(result.products);
}

void FileRun::describe_file_job(io::JobIndex job, std::string error, runtime::Submission& submission) {
    const auto file_job = submission.file_job = std::make_shared<io::FileJob>(io::FileJob{header_, file_.entries[job]});
    file_job->entry.error = std::move(error);
    submission.on_start = [this, job](const runtime::JobStart& start) {
        post(std::bind_front(&FileRun::note_start, this, job, Started{start, now_s()}));
    };
    submission.on_finish = [this, job, file_job](Outcome outcome) {
        post([this, job, file_job, outcome = std::move(outcome)]() mutable {
            note_end(job, std::move(outcome), file_job->result);
        });
    };
    for (const auto [maker, product] : file_job->entry.from) {
        if (!jobs_[maker].has_ended) {
            file_job->makers.emplace_back(jobs_[maker].position);
        } else {
            file_job->makers.emplace_back(report_.job(maker).succeeded() ? products_.at(maker)[product]
                                                                         : io::Product{});
        }
    }
}

void FileRun::describe_command(io::JobIndex job, runtime::Submission& submission) {
    const io::JobEntry& entry = file_.entries[job];
    const auto watched = std::make_shared<WatchedCommand>(WatchedCommand{entry.command});
    submission.job.device = entry.device;
    submission.job.tune = entry.command->tune;
    submission.command = {watched, &watched->job};
    submission.on_start = [this, job, watched, name = entry.name](const runtime::JobStart& start) {
        if (start.phase == runtime::JobStart::Phase::running) {
            recorder_.note_start(*watched);
            if (journal_) journal_->note_start(recorder_.key_of(*watched), name);
        }
        post(std::bind_front(&FileRun::note_start, this, job, Started{start, now_s()}), false);
    };
    submission.on_finish = [this, job, watched](const Outcome& outcome) {
        auto end = [=, this](io::JobRecord record) {
            post(std::bind_front(&FileRun::note_command_end, this, job, outcome,
                                 std::shared_ptr<const runtime::CommandJob>(watched, &watched->job),
                                 std::move(record)));
        };
        if (outcome.status != Status::done) return end({});
        recorder_.record(watched, outcome.command.value_or(CommandEnd{}).route, std::move(end));
    };
}

runtime::Submission FileRun::submission_of(io::JobIndex job) {
    const io::JobEntry& entry = file_.entries[job];
    runtime::Submission submission{.job = {.name = entry.name, .timeout_s = entry.timeout_s}};
    submission.wants_kernel_times = !context_.options.reports.empty() || context_.options.prints_results();
    std::string error = entry.error.empty() ? io::check_start(entry) : entry.error;
    // A command that cannot start fails as any other job does.
    entry.command&& error.empty() ? describe_command(job, submission)
                                  : describe_file_job(job, std::move(error), submission);
    for (const io::JobIndex need : entry.needs) {
        const report::JobReport& report = report_.job(need);
        if (jobs_[need].handle) {
            submission.after.push_back(jobs_[need].handle);
        } else if (!jobs_[need].has_ended) {
            submission.after_in_batch.push_back(jobs_[need].position);
        } else if (!report.succeeded()) {
            submission.after.push_back(runtime::ended_job(report.name, report.outcome.status));
        }
        if (file_.entries[need].command && !jobs_[need].has_ended && !report_.dry_run) held_.add_edge(need, job);
    }
    submission.is_held = !held_.is_ready(job);
    jobs_[job].is_root = submission.after.empty() && submission.after_in_batch.empty();
    return submission;
}

void FileRun::plan_without_data(io::JobIndex job) {
    const io::JobEntry& entry = file_.entries[job];
    const auto lacks_data = [&](io::JobEntry::From from) {
        return jobs_[from.job].has_ended && report_.jobs[from.job].outcome.status == Status::planned;
    };
    if (!entry.awaits_data && std::ranges::none_of(entry.from, lacks_data)) return;
    if (!std::exchange(has_partial_plan_, true))
        context_.console.warn("the plan leaves out the jobs whose data a command has yet to make, such as '" +
                              entry.name + "'");
    set_ended(job, {Status::planned}, {});
    on_end_(job);
}

void FileRun::submit(std::span<const io::JobIndex> jobs) {
    for (const io::JobIndex job : std::views::reverse(jobs)) {
        for (const auto [maker, product] : file_.entries[job].from) {
            const bool is_gone = jobs_[maker].has_ended && report_.job(maker).succeeded() &&
                                 products_.at(maker)[product].saved_path.empty();
            if (is_gone && !jobs_[job].has_ended) jobs_[maker].has_ended = false;
        }
    }
    std::vector<runtime::Submission> submissions;
    for (const io::JobIndex job : jobs) {
        if (report_.dry_run && !jobs_[job].has_ended) plan_without_data(job);
        if (jobs_[job].has_ended) continue;
        list_jobs(job + 1);
        jobs_[job].position = io::JobIndex(submissions.size());
        submissions.push_back(submission_of(job));
    }
    if (first_submitted_s_ == 0) first_submitted_s_ = now_s();
    const runtime::JobHandles handles = executor_.submit(std::move(submissions));
    for (const io::JobIndex job : jobs) {
        if (jobs_[job].has_ended) continue;
        jobs_[job].handle = handles[jobs_[job].position];
        first_unfinished_ = std::min(first_unfinished_, job);
        ++unfinished_;
        unfinished_roots_ += jobs_[job].is_root ? 1 : 0;
    }
}

void FileRun::forget(io::JobIndex job) {
    jobs_[job].handle.reset();
    running_.erase(job);
    --unfinished_;
    unfinished_roots_ -= jobs_[job].is_root ? 1 : 0;
}

std::vector<bool> FileRun::withdraw(const std::vector<std::vector<io::JobIndex>>& groups) {
    std::vector<runtime::JobHandles> handles;
    for (const std::vector<io::JobIndex>& group : groups) {
        runtime::JobHandles& own = handles.emplace_back();
        for (const io::JobIndex job : group) {
            const report::JobReport& report = report_.job(job);
            // One that has ended in this run keeps its group here.
            if (report.outcome.status != Status::resumed || jobs_[job].handle)
                own.push_back(jobs_[job].handle ? jobs_[job].handle
                                                : runtime::ended_job(report.name, report.outcome.status));
        }
    }
    std::vector<bool> withdrawn = executor_.withdraw(handles);
    for (std::size_t position = 0; position < groups.size(); ++position) {
        for (const io::JobIndex job : groups[position]) {
            if (!withdrawn[position] || !jobs_[job].handle) continue;
            forget(job);
            held_.fail(job);
        }
    }
    return withdrawn;
}

void FileRun::handle_events() {
    wakeup_.clear();
    std::unique_lock lock(mutex_);
    const std::vector<std::function<void()>> events = std::exchange(events_, {});
    is_woken_ = false;
    lock.unlock();
    const bool was_opening = status_.phase == WorkerPhase::opening;
    status_ = executor_.status();
    report_.restarts = status_.restarts;
    if (was_opening && status_.phase == WorkerPhase::open) report_.devices = executor_.devices();
    for (const std::function<void()>& event : events) event();
    if (status_.phase == WorkerPhase::refused) throw InputError(status_.reason);
}

void FileRun::note_start(io::JobIndex job, Started started) {
    using enum runtime::JobStart::Phase;
    if (started.start.phase == requeued) running_.erase(job);
    if (started.start.phase != building && started.start.phase != runtime::JobStart::Phase::running) return;
    Started& known = running_[job];
    started.has_run = known.has_run || started.start.phase != building;
    if (started.has_run && !known.has_run) ++report_.job(job).attempts;
    known = started;
}

void FileRun::note_end(io::JobIndex job, Outcome outcome, io::FileResult& result) {
    if (status_.phase == WorkerPhase::refused) return;  // That is the run's one error, and no job's.
    forget(job);
    release_followers(job, outcome.status);
    if (outcome.status == Status::cancelled) return;
    if (outcome.device && !report_.dry_run) {
        const double origin_s = origin_s_.value_or(std::max<double>(opened_s_, first_submitted_s_));
        const auto since_origin = [&](double& time_s) { time_s = std::max(0.0, time_s - origin_s); };
        since_origin(outcome.start_s);
        since_origin(outcome.end_s);
        for (PartRun& part : outcome.parts) {
            since_origin(part.start_s);
            since_origin(part.end_s);
        }
    }
    set_ended(job, std::move(outcome), {std::move(result.params), std::move(result.values)});
    const report::JobReport& report = report_.job(job);
    if (report.went_wrong() && context_.options.worker.session.fail_fast && !report_.dry_run) is_stopping_ = true;
    if (report.outcome.status == Status::done && journal_) {
        const std::string device = report.outcome.device ? report_.devices[*report.outcome.device].id : "";
        if (const auto stored = identities_.record(job, result.record, report, device))
            journal_->add(*stored, report.name);
    }
    on_end_(job);
}

void FileRun::note_command_end(io::JobIndex job, Outcome outcome,
                               const std::shared_ptr<const runtime::CommandJob>& command, io::JobRecord record) {
    const bool is_lost = !(command->out.empty() && command->err.empty()) && !print_(command->out, command->err);
    if (outcome.status == Status::done && is_lost) {
        outcome.status = Status::failed;
        outcome.error = "what it printed cannot be written, so no more jobs start";
    }
    const bool fails_fast =
        outcome.status == Status::failed && context_.options.worker.session.fail_fast && !report_.dry_run;
    io::FileResult result{.record = std::move(record)};
    note_end(job, std::move(outcome), result);
    if (!is_lost && !fails_fast) return;
    is_stopping_ = true;
    executor_.cancel_all();
}

void FileRun::release_followers(io::JobIndex job, Status status) {
    const std::string why_skipped =
        status == Status::done ? "" : runtime::explain_skip(file_.entries[job].name, status);
    std::vector<runtime::Release> releases;
    for (const io::JobIndex follower : status == Status::done ? held_.finish(job) : held_.fail(job))
        releases.push_back({jobs_[follower].handle, why_skipped});
    // The executor has dealt with the followers of a job that it has cancelled.
    if (!releases.empty() && status != Status::cancelled) executor_.release(releases);
}

bool FileRun::step(double until_s, int input) {
    if (context_.signals.received() != 0) return false;
    std::array<pollfd, 4> watched{{{context_.signals.descriptor(), POLLIN, 0},
                                   {context_.console.relay_descriptor(), POLLIN, 0},
                                   {input, POLLIN, 0},
                                   {wakeup_.descriptor(), POLLIN, 0}}};
    const double wait_s = std::min({until_s, context_.console.next_show_s(), energy_due_s_}) - now_s();
    poll(watched.data(), watched.size(), int(std::clamp(std::ceil(wait_s * 1e3), 0.0, 1e9)));
    if (context_.signals.take_continued()) context_.console.abandon_panel();
    handle_events();
    fold_ended_jobs();
    if (journal_) journal_->flush();
    if (watched[1].revents != 0) context_.console.relay();
    if (measures_energy_ && status_.phase == WorkerPhase::open && (!energy_ || now_s() >= energy_due_s_)) {
        if (!energy_) energy_.emplace(report_.devices);
        report_.energy_j = energy_->joules();
        energy_due_s_ = now_s() + device::EnergyMeter::longest_unread_s;
    }
    return watched[2].revents != 0;
}

void FileRun::wait_until_open() {
    while (status_.phase == WorkerPhase::opening && context_.signals.received() == 0) step(HUGE_VAL);
}

void FileRun::abort() {
    executor_.abort();
    executor_.wait_all();
    recorder_.hurry();
    if (status_.phase != WorkerPhase::refused) handle_events();
}

void FileRun::wait_for_exit() {
    std::array<pollfd, 2> watched{{{context_.signals.descriptor(), POLLIN, 0}, {wakeup_.descriptor(), POLLIN, 0}}};
    for (handle_events(); status_.phase != WorkerPhase::closed && context_.signals.received() == 0; handle_events())
        poll(watched.data(), watched.size(), -1);
}

void FileRun::close() {
    if (context_.signals.received() != 0 || has_work()) abort();
    executor_.dismiss();
    list_jobs(jobs_.size());
    journal_.reset();
    if (energy_) report_.energy_j = energy_->joules();
}

std::vector<report::RunningJob> FileRun::running() const {
    std::vector<report::RunningJob> jobs;
    jobs.reserve(running_.size());
    for (const auto& [job, started] : running_)
        jobs.push_back({job, started.start.device, started.start.phase == runtime::JobStart::Phase::building,
                        now_s() - started.at_s});
    return jobs;
}

std::vector<std::pair<io::JobIndex, double>> FileRun::estimates() {
    executor_.refresh_estimates();
    std::vector<std::pair<io::JobIndex, double>> seconds;
    while (first_unfinished_ < jobs_.size() && !jobs_[first_unfinished_].handle) ++first_unfinished_;
    for (std::size_t job = first_unfinished_, seen = 0; seen < unfinished_; ++job) {
        const runtime::JobHandle& handle = jobs_[job].handle;
        seen += handle ? 1 : 0;
        if (handle && handle->estimate_s > 0 && !running_.contains(io::JobIndex(job)))
            seconds.emplace_back(job, handle->estimate_s);
    }
    return seconds;
}

}  // namespace pdlb::run
