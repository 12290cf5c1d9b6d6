#include "supervise/job_table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::core {

JobTable::JobTable(const std::vector<JobEntry>& entries, RunReport& report, Listener listener)
    : entries_(entries), report_(report), listener_(std::move(listener)) {
    note_new_entries();
}

void JobTable::note_new_entries() {
    report_.jobs.resize(entries_.size());
    for (std::size_t job = jobs_.size(); job < entries_.size(); ++job) report_.jobs[job].name = entries_[job].name;
    jobs_.resize(entries_.size());
}

bool JobTable::succeeded(JobIndex job) const {
    return jobs_[job].stage == Stage::ended && report_.jobs[job].succeeded();
}

std::optional<JobIndex> JobTable::failed_need(JobIndex job) const {
    for (const JobIndex need : entries_[job].needs) {
        if (jobs_[need].stage == Stage::ended && !succeeded(need)) return need;
    }
    return std::nullopt;
}

void JobTable::store(JobEnd& result) {
    JobReport& report = report_.jobs[result.job];
    report.outcome = std::move(result.outcome);
    report.params = std::move(result.params);
    report.values = std::move(result.values);
    jobs_[result.job].stage = Stage::ended;
    if (!result.products.empty()) products_[result.job] = std::move(result.products);
}

void JobTable::set_resumed(JobIndex job, JobEnd result) {
    result.job = job;
    store(result);
}

void JobTable::set_waiting(JobIndex job) {
    if (jobs_[job].stage != Stage::sent) ++unfinished_;
    jobs_[job].stage = Stage::waiting;
    cursor_ = std::min(cursor_, job);
    for (const JobEntry::From from : entries_[job].from) ++jobs_[from.job].waiting_takers;
}

void JobTable::stop_waiting(JobIndex job) {
    for (const JobEntry::From from : entries_[job].from) {
        Job& maker = jobs_[from.job];
        if (--maker.waiting_takers == 0 && std::exchange(maker.in_worker, false)) released_.push_back(from.job);
    }
}

void JobTable::revive_makers(std::vector<JobIndex> takers) {
    while (!takers.empty()) {
        const JobIndex taker = takers.back();
        takers.pop_back();
        if (failed_need(taker)) continue;
        for (const auto [maker, product] : entries_[taker].from) {
            if (!succeeded(maker) || jobs_[maker].in_worker || !products_.at(maker)[product].saved_path.empty())
                continue;
            set_waiting(maker);
            takers.push_back(maker);
        }
    }
}

void JobTable::submit(std::span<const JobIndex> jobs) {
    std::vector<JobIndex> takers;
    for (const JobIndex job : jobs) {
        if (jobs_[job].stage != Stage::held) continue;
        set_waiting(job);
        if (!entries_[job].from.empty()) takers.push_back(job);
    }
    revive_makers(std::move(takers));
}

void JobTable::withdraw(std::span<const JobIndex> jobs) {
    for (const JobIndex job : jobs) jobs_[job].in_worker = false;
    for (const JobIndex job : jobs) {
        if (has_ended(job)) continue;  // It was resumed.
        if (is_sent(job)) {
            --sent_;
        } else {
            stop_waiting(job);
        }
        --unfinished_;
        jobs_[job].stage = Stage::held;
    }
}

void JobTable::leave_worker(JobIndex job) {
    --(std::exchange(jobs_[job].worker, current_worker) == current_worker ? sent_ : in_background_);
}

void JobTable::take_back(std::span<const JobIndex> jobs) {
    for (const JobIndex job : jobs) {
        leave_worker(job);
        jobs_[job].in_worker = false;
        set_waiting(job);
    }
    revive_makers({jobs.begin(), jobs.end()});
    unblock();
}

void JobTable::forget_worker(WorkerId worker) {
    std::vector<JobIndex> returning;
    std::vector<JobIndex> takers;
    for (JobIndex job = 0; job < jobs_.size(); ++job) {
        if (is_sent(job, worker)) returning.push_back(job);
        if (worker != current_worker) continue;
        jobs_[job].in_worker = false;
        if (is_waiting(job) && !entries_[job].from.empty()) takers.push_back(job);
    }
    take_back(returning);
    if (worker != current_worker) return;
    revive_makers(std::move(takers));
    ended_.clear();
    released_.clear();
}

void JobTable::move_to_background(WorkerId worker) {
    for (JobIndex job = 0; job < jobs_.size(); ++job) {
        if (is_sent(job)) jobs_[job].worker = worker;
    }
    in_background_ += std::exchange(sent_, 0);
    forget_worker();
}

void JobTable::unblock() {
    std::vector<JobIndex> jobs = std::exchange(blocked_, {});
    std::erase_if(jobs, [&](JobIndex job) { return jobs_[job].stage != Stage::blocked; });
    for (const JobIndex job : jobs) {
        jobs_[job].stage = Stage::waiting;
        cursor_ = std::min(cursor_, job);
    }
    revive_makers(std::move(jobs));
}

bool JobTable::is_ready(JobIndex job) const {
    return (is_waiting(job) || jobs_[job].stage == Stage::sent) &&
           std::ranges::all_of(entries_[job].needs, [&](JobIndex need) { return has_ended(need); });
}

std::optional<JobIndex> JobTable::first_waiting() {
    const auto blocks = [&](JobIndex need) { return is_in_background(need) || jobs_[need].stage == Stage::blocked; };
    for (; cursor_ < jobs_.size(); ++cursor_) {
        if (!is_waiting(cursor_)) continue;
        if (in_background_ == 0 || std::ranges::none_of(entries_[cursor_].needs, blocks)) return cursor_;
        jobs_[cursor_].stage = Stage::blocked;
        blocked_.push_back(cursor_);
    }
    return std::nullopt;
}

void JobTable::send(JobIndex job, const std::string& device, JobBatch& batch) {
    std::vector<std::pair<JobIndex, std::size_t>> path{{job, 0}};  // Each with the next of its needs to look at.
    while (!path.empty()) {
        const JobIndex last = path.back().first;
        const std::size_t next = path.back().second++;
        if (next >= entries_[last].needs.size()) {
            send_one(last, last == job ? device : "", batch);
            path.pop_back();
        } else if (is_waiting(entries_[last].needs[next])) {
            path.emplace_back(entries_[last].needs[next], 0);
        }
    }
}

void JobTable::send_one(JobIndex job, const std::string& device, JobBatch& batch) {
    if (failed_need(job)) return end({job, {Status::skipped}});
    JobOrder& order = batch.orders.emplace_back(JobOrder{job, entries_[job], device});
    std::erase_if(order.entry.needs, [&](JobIndex need) { return !is_sent(need); });
    for (std::size_t position = 0; position < order.entry.from.size(); ++position) {
        const auto [maker, product] = order.entry.from[position];
        if (!jobs_[maker].in_worker) order.saved.emplace_back(position, products_.at(maker)[product]);
    }
    stop_waiting(job);
    jobs_[job].stage = Stage::sent;
    ++sent_;
    if (order.entry.published.empty()) return;
    jobs_[job].in_worker = jobs_[job].waiting_takers > 0;
    if (!jobs_[job].in_worker) released_.push_back(job);
}

void JobTable::end(JobEnd result) {
    const JobIndex job = result.job;
    const bool was_in_background = is_in_background(job);
    if (jobs_[job].stage == Stage::sent) {
        if (!was_in_background) ended_.push_back(job);
        leave_worker(job);
    } else {
        stop_waiting(job);
    }
    --unfinished_;
    if (const auto need = result.outcome.status == Status::skipped ? failed_need(job) : std::nullopt) {
        const JobReport& needed = report_.jobs[*need];
        if (needed.outcome.status == Status::cancelled) {
            result.outcome = {};
        } else {
            result.outcome.error =
                fmt::format("it needs job '{}', which {}", needed.name, needed.went_wrong() ? "failed" : "was skipped");
        }
    }
    store(result);
    if (was_in_background) {
        unblock();
        std::vector<JobIndex> takers;  // Its buffers stay behind in its worker.
        for (JobIndex later = job; later < jobs_.size() && jobs_[job].waiting_takers > 0; ++later) {
            if (is_waiting(later) && !entries_[later].from.empty()) takers.push_back(later);
        }
        revive_makers(std::move(takers));
    }
    listener_(job, report_.jobs[job], report_.jobs[job].outcome.status == Status::done ? &result.record : nullptr);
}

void JobTable::close_batch(JobBatch& batch) {
    batch.ended = std::exchange(ended_, {});
    batch.released = std::exchange(released_, {});
}

}  // namespace pdlb::core
