#include "frontend/run/file_run.hpp"

#include <algorithm>
#include <ranges>

#include "support/clock.hpp"

namespace pdlb::run {

FileRun::FileRun(const io::JobFile& file, worker::WorkerOptions options, report::RunReport& report, Listener on_end,
                 Warn warn)
    : file_(file),
      fails_fast_(options.session.fail_fast && !options.session.dry_run),
      report_(report),
      on_end_(std::move(on_end)),
      warn_(std::move(warn)),
      executor_(with_callbacks(std::move(options))) {
    note_new_entries();
}

worker::WorkerOptions FileRun::with_callbacks(worker::WorkerOptions options) {
    options.session.keeps_records = true;
    options.executor.warn = [this](const std::string& text) { post(text); };
    options.on_change = [this] {
        if (opened_s_ == 0) opened_s_ = now_s();
        wakeup_.raise();
    };
    return options;
}

void FileRun::post(Event event) {
    const std::lock_guard lock(mutex_);
    if (events_.empty()) wakeup_.raise();
    events_.push_back(std::move(event));
}

void FileRun::note_new_entries() {
    report_.jobs.resize(file_.entries.size());
    for (std::size_t job = jobs_.size(); job < file_.entries.size(); ++job)
        report_.jobs[job].name = file_.entries[job].name;
    jobs_.resize(file_.entries.size());
}

std::size_t FileRun::device_position(const std::string& id) {
    const auto position =
        std::size_t(std::ranges::find(report_.devices, id, &DeviceInfo::id) - report_.devices.begin());
    if (position == report_.devices.size()) report_.devices.push_back({id});
    return position;
}

void FileRun::set_ended(io::JobIndex job, Outcome outcome, io::FileResult result) {
    report::JobReport& report = report_.jobs[job];
    report.outcome = std::move(outcome);
    report.params = std::move(result.params);
    report.values = std::move(result.values);
    jobs_[job].has_ended = true;
    if (!result.products.empty()) products_[job] = std::move(result.products);
}

runtime::Submission FileRun::submission_of(io::JobIndex job) {
    const io::JobEntry& entry = file_.entries[job];
    const auto file_job = std::make_shared<io::FileJob>(io::FileJob{header_, entry});
    runtime::Submission submission{.job = {.name = entry.name, .timeout_s = entry.timeout_s},
                                   .on_start =
                                       [this, job](const runtime::JobStart& start) {
                                           post(Started{job, start, now_s()});
                                       },
                                   .on_finish =
                                       [this, job, file_job](const Outcome& outcome) {
                                           post(Ended{job, outcome, file_job});
                                       },
                                   .file_job = file_job};
    for (const io::JobIndex need : entry.needs) {
        const report::JobReport& report = report_.jobs[need];
        if (jobs_[need].handle) {
            submission.after.push_back(jobs_[need].handle);
        } else if (!jobs_[need].has_ended) {
            submission.after_in_batch.push_back(jobs_[need].position);
        } else if (!report.succeeded()) {
            submission.after.push_back(runtime::ended_job(report.name, report.outcome.status));
        }
    }
    jobs_[job].is_root = submission.after.empty() && submission.after_in_batch.empty();
    for (const auto [maker, product] : entry.from) {
        if (!jobs_[maker].has_ended) {
            file_job->makers.emplace_back(jobs_[maker].position);
        } else {
            file_job->makers.emplace_back(report_.jobs[maker].succeeded() ? products_.at(maker)[product]
                                                                          : io::Product{});
        }
    }
    return submission;
}

void FileRun::submit(std::span<const io::JobIndex> jobs) {
    for (const io::JobIndex job : std::views::reverse(jobs)) {
        for (const auto [maker, product] : file_.entries[job].from) {
            const bool is_gone = jobs_[maker].has_ended && report_.jobs[maker].succeeded() &&
                                 products_.at(maker)[product].saved_path.empty();
            if (is_gone && !jobs_[job].has_ended) jobs_[maker].has_ended = false;
        }
    }
    std::vector<runtime::Submission> submissions;
    for (const io::JobIndex job : jobs) {
        if (jobs_[job].has_ended) continue;
        jobs_[job].position = submissions.size();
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
            const report::JobReport& report = report_.jobs[job];
            // One that has ended in this run keeps its group here.
            if (report.outcome.status != Status::resumed || jobs_[job].handle)
                own.push_back(jobs_[job].handle ? jobs_[job].handle
                                                : runtime::ended_job(report.name, report.outcome.status));
        }
    }
    std::vector<bool> withdrawn = executor_.withdraw(handles);
    for (std::size_t position = 0; position < groups.size(); ++position) {
        for (const io::JobIndex job : groups[position]) {
            if (withdrawn[position] && jobs_[job].handle) forget(job);
        }
    }
    return withdrawn;
}

void FileRun::handle_events() {
    wakeup_.clear();
    std::unique_lock lock(mutex_);
    std::vector<Event> events = std::exchange(events_, {});
    lock.unlock();
    const bool was_opening = status_.phase == worker::WorkerStatus::Phase::opening;
    status_ = executor_.status();
    report_.restarts = status_.restarts;
    if (was_opening && status_.phase == worker::WorkerStatus::Phase::open) report_.devices = executor_.devices();
    for (Event& event : events) {
        if (status_.phase != worker::WorkerStatus::Phase::refused || std::holds_alternative<std::string>(event))
            std::visit([&](auto& news) { hear(std::move(news)); }, event);
    }
    if (status_.phase == worker::WorkerStatus::Phase::refused) throw InputError(status_.reason);
}

void FileRun::hear(Started started) {
    using enum runtime::JobStart::Phase;
    if (started.start.phase == requeued) running_.erase(started.job);
    if (started.start.phase != building && started.start.phase != runtime::JobStart::Phase::running) return;
    Started& known = running_[started.job];
    started.has_run = known.has_run || started.start.phase != building;
    if (started.has_run && !known.has_run) ++report_.jobs[started.job].attempts;
    known = started;
}

void FileRun::hear(Ended ended) {
    forget(ended.job);
    Outcome& outcome = ended.outcome;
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
    const bool is_done = outcome.status == Status::done;
    io::FileResult& result = ended.file_job->result;
    set_ended(ended.job, std::move(outcome), {std::move(result.params), std::move(result.values)});
    is_stopping_ = is_stopping_ || (fails_fast_ && report_.jobs[ended.job].went_wrong());
    on_end_(ended.job, is_done ? &result.record : nullptr);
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
