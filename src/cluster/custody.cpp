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
    Supervisor& supervisor = pool_.supervisor();
    for (const JobProgress& flight : supervisor.flights()) start(held_.at(parcel_of_.at(flight.job)));
    std::vector<ParcelId> finished;
    for (const ParcelId parcel : std::exchange(touched_, {})) {
        Held& held = held_.at(parcel);
        start(held);
        const std::vector<JobIndex>& jobs = held.manifest.jobs;
        if (!std::all_of(jobs.rbegin(), jobs.rend(), std::bind_front(&Supervisor::has_ended, &supervisor))) continue;
        sharer_.finish(finished.emplace_back(parcel));
        release(parcel);
    }

    weigh(supervisor.take_estimates());
    // Each answer costs both processes about a microsecond for each job.
    const double now_s = sharer_.node().now_s();
    if (sharer_.node().waiting() > 0 && sharer_.node().roster().size() > 1 && now_s >= estimates_due_s_) {
        supervisor.request_estimates();
        estimates_due_s_ = now_s + std::max(0.05, 50e-6 * double(parcel_of_.size()));
    }
    return finished;
}

void Custody::weigh(const JobEstimates& estimates) {
    if (estimates.seconds.empty()) return;
    std::unordered_map<ParcelId, double> seconds;
    double sum_s = 0;
    for (const auto& [job, job_s] : estimates.seconds) {
        if (const auto parcel = parcel_of_.find(job); parcel != parcel_of_.end()) seconds[parcel->second] += job_s;
        sum_s += job_s;
    }
    mean_job_s_ = sum_s / double(estimates.seconds.size());
    for (auto& [id, held] : held_) {
        const auto known = seconds.find(id);
        if (known == seconds.end() && held.is_weighed) continue;
        held.is_weighed = known != seconds.end();
        held.parcel.work =
            speed() * (held.is_weighed ? known->second : double(held.manifest.jobs.size()) * mean_job_s_);
        sharer_.reweigh(id, held.parcel.work);
    }
}

void Custody::begin_recall() {
    recalling_ = std::exchange(outbox_, {});
    std::vector<std::vector<JobIndex>> groups;
    for (const Note& note : recalling_) {
        for (const Parcel& parcel : note.parcels) {
            const auto held = held_.find(parcel.id);
            if (held == held_.end() || !held->second.is_in_pool || held->second.has_started) continue;
            recalled_.push_back(parcel.id);
            groups.push_back(held->second.manifest.jobs);
        }
    }
    pool_.supervisor().recall(std::move(groups));
}

bool Custody::end_recall() {
    const auto given_up = pool_.supervisor().take_recalled();
    if (!given_up) return false;
    for (const std::uint32_t position : *given_up) held_.at(recalled_[position]).is_in_pool = false;
    recalled_.clear();
    return true;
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
    Supervisor& supervisor = pool_.supervisor();
    std::vector<JobIndex> jobs;
    for (const ParcelId parcel : std::exchange(arrivals_, {})) {
        const auto held = held_.find(parcel);
        if (held == held_.end() || held->second.is_leaving) continue;
        held->second.is_in_pool = true;
        const Manifest& manifest = held->second.manifest;
        for (const auto& [job, status, identity] : manifest.needs) {
            supervisor.set_ended_elsewhere({job, {status}});
            pool_.identities().set(job, identity);
        }
        for (const JobEnd& resumed : manifest.resumed) supervisor.set_ended_elsewhere(resumed);
        jobs.insert(jobs.end(), manifest.jobs.begin(), manifest.jobs.end());
    }
    supervisor.submit(jobs);
}

std::vector<Shipment> Custody::settle() {
    for (Note& note : sharer_.settle()) {
        for (const Parcel& parcel : note.parcels) {
            if (const auto held = held_.find(parcel.id); held != held_.end()) held->second.is_leaving = true;
        }
        outbox_.push_back(std::move(note));
    }
    submit_arrivals();
    std::vector<Shipment> shipments;
    while (!recalling_.empty() || !outbox_.empty()) {
        if (recalling_.empty()) begin_recall();
        if (!end_recall()) break;
        for (Note& note : std::exchange(recalling_, {})) shipments.push_back(pack(std::move(note)));
    }
    return shipments;
}

}  // namespace pdlb::core
