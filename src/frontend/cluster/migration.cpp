#include "frontend/cluster/migration.hpp"

#include <algorithm>

namespace pdlb::cluster {

void Migration::receive(GroupMessage message) {
    std::vector<schedule::JobGroup>& groups = message.note.groups;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        schedule::JobGroup& group = groups[index];
        Manifest& manifest = message.manifests.at(index);
        if (message.is_new) group.work = double(manifest.jobs.size()) * mean_job_s_ * speed();
        for (const io::JobIndex job : manifest.jobs) group_of_[job] = group.id;
        held_.emplace(group.id, Held{group, std::move(manifest), !message.is_new});
        arrivals_.push_back(group.id);
    }
    message.is_new ? sharer_.arrive(groups) : sharer_.handle(message.note);
}

unsigned Migration::note_end(io::JobIndex job) {
    const schedule::GroupId group = group_of_.at(job);
    touched_.insert(group);
    return held_.at(group).group.moves;
}

void Migration::start(Held& held) {
    if (!std::exchange(held.has_started, true)) sharer_.start(held.group);
}

void Migration::release(schedule::GroupId group) {
    for (const io::JobIndex job : held_.at(group).manifest.jobs) group_of_.erase(job);
    held_.erase(group);
}

std::vector<schedule::GroupId> Migration::follow_pool() {
    for (const report::RunningJob& active : pool_.running()) start(held_.at(group_of_.at(active.job)));
    std::vector<schedule::GroupId> finished;
    for (const schedule::GroupId group : std::exchange(touched_, {})) {
        Held& held = held_.at(group);
        start(held);
        const std::vector<io::JobIndex>& jobs = held.manifest.jobs;
        if (!std::all_of(jobs.rbegin(), jobs.rend(), std::bind_front(&run::FileRun::has_ended, &pool_))) continue;
        sharer_.finish(finished.emplace_back(group));
        release(group);
    }

    // Each answer costs both processes about a microsecond for each job.
    const double now_s = sharer_.node().now_s();
    if (sharer_.node().waiting() > 0 && sharer_.node().roster().size() > 1 && now_s >= estimates_due_s_) {
        weigh(pool_.estimates());
        estimates_due_s_ = now_s + std::max(0.05, 50e-6 * double(group_of_.size()));
    }
    return finished;
}

/// A job with no estimate, as one that waits for another, counts as the mean.
void Migration::weigh(const std::vector<std::pair<io::JobIndex, double>>& estimates) {
    if (estimates.empty()) return;
    std::unordered_map<schedule::GroupId, std::pair<double, std::size_t>>
        known;  // The seconds and the number of such jobs.
    double sum_s = 0;
    for (const auto& [job, job_s] : estimates) {
        auto& [seconds, jobs] = known[group_of_.at(job)];
        seconds += job_s;
        ++jobs;
        sum_s += job_s;
    }
    mean_job_s_ = sum_s / double(estimates.size());
    for (auto& [id, held] : held_) {
        if (!known.contains(id) && held.is_weighed) continue;
        held.is_weighed = known.contains(id);
        const auto [seconds, jobs] = known[id];
        held.group.work = speed() * (seconds + double(held.manifest.jobs.size() - jobs) * mean_job_s_);
        sharer_.reweigh(id, held.group.work);
    }
}

void Migration::recall(const std::vector<schedule::Note>& notes) {
    std::vector<Held*> leaving;
    std::vector<std::vector<io::JobIndex>> groups;
    for (const schedule::Note& note : notes) {
        for (const schedule::JobGroup& group : note.groups) {
            const auto held = held_.find(group.id);
            if (held == held_.end() || !held->second.is_in_pool || held->second.has_started) continue;
            leaving.push_back(&held->second);
            groups.push_back(held->second.manifest.jobs);
        }
    }
    if (groups.empty()) return;
    const std::vector<bool> withdrawn = pool_.withdraw(groups);
    for (std::size_t position = 0; position < leaving.size(); ++position)
        leaving[position]->is_in_pool = !withdrawn[position];
}

GroupMessage Migration::pack(schedule::Note note) {
    GroupMessage message;
    const std::vector<schedule::JobGroup> groups = std::exchange(note.groups, {});
    for (const schedule::JobGroup& group : groups) {
        const auto held = held_.find(group.id);
        if (held == held_.end()) continue;  // It has even finished.
        if (held->second.is_in_pool) {
            start(held->second);
            continue;
        }
        note.groups.push_back(group);
        message.manifests.push_back(held->second.manifest);
        release(group.id);
    }
    message.note = std::move(note);
    return message;
}

void Migration::submit_arrivals() {
    std::vector<io::JobIndex> jobs;
    for (const schedule::GroupId group : std::exchange(arrivals_, {})) {
        const auto held = held_.find(group);
        if (held == held_.end() || held->second.is_leaving) continue;
        held->second.is_in_pool = true;
        const Manifest& manifest = held->second.manifest;
        for (const auto& [job, status, identity] : manifest.needs) {
            pool_.set_ended(job, {status}, {});
            pool_.identities().set(job, identity);
        }
        for (const auto& [job, outcome, result] : manifest.resumed) pool_.set_ended(job, outcome, result);
        jobs.insert(jobs.end(), manifest.jobs.begin(), manifest.jobs.end());
    }
    if (!jobs.empty()) pool_.submit(jobs);
}

std::vector<GroupMessage> Migration::settle() {
    std::vector<schedule::Note> notes = sharer_.settle();
    for (const schedule::Note& note : notes) {
        for (const schedule::JobGroup& group : note.groups) {
            if (const auto held = held_.find(group.id); held != held_.end()) held->second.is_leaving = true;
        }
    }
    submit_arrivals();
    recall(notes);
    std::vector<GroupMessage> messages;
    messages.reserve(notes.size());
    for (schedule::Note& note : notes) messages.push_back(pack(std::move(note)));
    return messages;
}

}  // namespace pdlb::cluster
