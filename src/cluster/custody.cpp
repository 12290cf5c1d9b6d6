#include "cluster/custody.hpp"

#include <algorithm>

namespace pdlb::core {

void Custody::receive(Shipment shipment) {
    std::vector<Parcel>& parcels = shipment.note.parcels;
    for (std::size_t index = 0; index < parcels.size(); ++index) {
        Parcel& parcel = parcels[index];
        Manifest& manifest = shipment.manifests.at(index);
        if (shipment.is_new) parcel.work = double(manifest.jobs.size()) * mean_job_s_ * speed();
        for (const JobIndex job : manifest.jobs) parcel_of_[job] = parcel.id;
        held_.emplace(parcel.id, Held{parcel, std::move(manifest), !shipment.is_new});
        arrivals_.push_back(parcel.id);
    }
    shipment.is_new ? sharer_.arrive(parcels) : sharer_.hear(shipment.note);
}

unsigned Custody::note_end(JobIndex job) {
    const ParcelId parcel = parcel_of_.at(job);
    touched_.insert(parcel);
    return held_.at(parcel).parcel.moves;
}

void Custody::start(Held& held) {
    if (!std::exchange(held.has_started, true)) sharer_.start(held.parcel);
}

void Custody::release(ParcelId parcel) {
    for (const JobIndex job : held_.at(parcel).manifest.jobs) parcel_of_.erase(job);
    held_.erase(parcel);
}

std::vector<ParcelId> Custody::follow_pool() {
    FileRun& run = pool_.jobs();
    for (const RunningJob& flight : run.running()) start(held_.at(parcel_of_.at(flight.job)));
    std::vector<ParcelId> finished;
    for (const ParcelId parcel : std::exchange(touched_, {})) {
        Held& held = held_.at(parcel);
        start(held);
        const std::vector<JobIndex>& jobs = held.manifest.jobs;
        if (!std::all_of(jobs.rbegin(), jobs.rend(), std::bind_front(&FileRun::has_ended, &run))) continue;
        sharer_.finish(finished.emplace_back(parcel));
        release(parcel);
    }

    // Each answer costs both processes about a microsecond for each job.
    const double now_s = sharer_.node().now_s();
    if (sharer_.node().waiting() > 0 && sharer_.node().roster().size() > 1 && now_s >= estimates_due_s_) {
        weigh(run.estimates());
        estimates_due_s_ = now_s + std::max(0.05, 50e-6 * double(parcel_of_.size()));
    }
    return finished;
}

/// A job with no estimate, as one that waits for another, counts as the mean.
void Custody::weigh(const std::vector<std::pair<JobIndex, double>>& estimates) {
    if (estimates.empty()) return;
    std::unordered_map<ParcelId, std::pair<double, std::size_t>> known;  // The seconds and the number of such jobs.
    double sum_s = 0;
    for (const auto& [job, job_s] : estimates) {
        auto& [seconds, jobs] = known[parcel_of_.at(job)];
        seconds += job_s;
        ++jobs;
        sum_s += job_s;
    }
    mean_job_s_ = sum_s / double(estimates.size());
    for (auto& [id, held] : held_) {
        if (!known.contains(id) && held.is_weighed) continue;
        held.is_weighed = known.contains(id);
        const auto [seconds, jobs] = known[id];
        held.parcel.work = speed() * (seconds + double(held.manifest.jobs.size() - jobs) * mean_job_s_);
        sharer_.reweigh(id, held.parcel.work);
    }
}

void Custody::recall(const std::vector<Note>& notes) {
    std::vector<Held*> leaving;
    std::vector<std::vector<JobIndex>> groups;
    for (const Note& note : notes) {
        for (const Parcel& parcel : note.parcels) {
            const auto held = held_.find(parcel.id);
            if (held == held_.end() || !held->second.is_in_pool || held->second.has_started) continue;
            leaving.push_back(&held->second);
            groups.push_back(held->second.manifest.jobs);
        }
    }
    if (groups.empty()) return;
    const std::vector<bool> withdrawn = pool_.jobs().withdraw(groups);
    for (std::size_t position = 0; position < leaving.size(); ++position)
        leaving[position]->is_in_pool = !withdrawn[position];
}

Shipment Custody::pack(Note note) {
    Shipment shipment;
    const std::vector<Parcel> parcels = std::exchange(note.parcels, {});
    for (const Parcel& parcel : parcels) {
        const auto held = held_.find(parcel.id);
        if (held == held_.end()) continue;  // It has even finished.
        if (held->second.is_in_pool) {
            start(held->second);
            continue;
        }
        note.parcels.push_back(parcel);
        shipment.manifests.push_back(held->second.manifest);
        release(parcel.id);
    }
    shipment.note = std::move(note);
    return shipment;
}

void Custody::submit_arrivals() {
    FileRun& run = pool_.jobs();
    std::vector<JobIndex> jobs;
    for (const ParcelId parcel : std::exchange(arrivals_, {})) {
        const auto held = held_.find(parcel);
        if (held == held_.end() || held->second.is_leaving) continue;
        held->second.is_in_pool = true;
        const Manifest& manifest = held->second.manifest;
        for (const auto& [job, status, identity] : manifest.needs) {
            run.set_ended(job, {status}, {});
            pool_.identities().set(job, identity);
        }
        for (const auto& [job, outcome, result] : manifest.resumed) run.set_ended(job, outcome, result);
        jobs.insert(jobs.end(), manifest.jobs.begin(), manifest.jobs.end());
    }
    if (!jobs.empty()) run.submit(jobs);
}

std::vector<Shipment> Custody::settle() {
    std::vector<Note> notes = sharer_.settle();
    for (const Note& note : notes) {
        for (const Parcel& parcel : note.parcels) {
            if (const auto held = held_.find(parcel.id); held != held_.end()) held->second.is_leaving = true;
        }
    }
    submit_arrivals();
    recall(notes);
    std::vector<Shipment> shipments;
    shipments.reserve(notes.size());
    for (Note& note : notes) shipments.push_back(pack(std::move(note)));
    return shipments;
}

}  // namespace pdlb::core
