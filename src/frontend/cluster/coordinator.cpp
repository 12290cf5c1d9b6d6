#include "frontend/cluster/coordinator.hpp"

#include <algorithm>

#include "frontend/run/saved_output.hpp"
#include "support/settings.hpp"

namespace pdlb::cluster {
namespace {

/// After a signal, mpirun kills within a second, and the rank that caused it may be dead.
constexpr double final_report_timeout_s = 0.3;

std::vector<JobList> groups_of(const io::JobFile& file, std::optional<std::size_t> block_bytes, std::size_t nodes) {
    io::JobMaker maker(file);
    const auto picture_bytes = [&](io::JobIndex job) {
        std::size_t bytes = 0;
        if (!file.entries[job].from.empty()) return bytes;
        try {
            const io::PreparedJob prepared = maker.make(file.entries[job]);
            for (const BufferSpec& buffer : prepared.spec.buffers) {
                if (buffer.source() != nullptr && buffer.source()->decoding_s() > 0) bytes += buffer.bytes;
            }
        } catch (const Error&) {
            // The rank that runs it reports that.
        }
        return bytes;
    };
    return group_pictures(group_jobs(file.entries), file.entries, picture_bytes, block_bytes, nodes);
}

}  // namespace

Coordinator::Coordinator(run::RunContext& context, const ClusterOptions& cluster, const std::vector<RankFacts>& ranks)
    : context_(context),
      ranks_(ranks),
      report_{.policy = context.options.worker.executor.policy,
              .dry_run = context.options.worker.session.dry_run,
              .devices = devices_of_cluster(ranks),
              .sharing = cluster.method},
      distributor_(context.file.entries, groups_of(context.file, cluster.block_bytes, ranks.size()), roster_, wanted_,
                   cluster),
      running_(ranks.size()) {
    report_.jobs.reserve(context.file.entries.size());
    for (const io::JobEntry& entry : context.file.entries) report_.jobs.push_back(report::JobReport::of(entry));
    std::size_t first_device = 0;
    for (const RankFacts& rank : ranks_) {
        report_.nodes.push_back(
            {rank.host, rank.cores.size(), roster_[report_.nodes.size()].speed, first_device, rank.devices.size()});
        first_device += rank.devices.size();
    }
    if (!report_.dry_run) report_.energy_j.resize(first_device);
    if (context.options.resume) resume();
    distributor_.begin(report_.dry_run);
}

void Coordinator::resume() {
    auto& [options, file, signals, console] = context_;
    run::print_saved_output(context_);
    run::ResumeSearch search(file, run::read_journals(options.journal_path(), console.warner()), identities_);
    for (io::JobIndex job = 0; job < file.entries.size() && signals.received() == 0; ++job) {
        std::optional<run::ResumeSearch::Found> found = search.find(job);
        if (!found) continue;
        report::JobReport& report = report_.jobs[job];
        report.outcome.status = Status::resumed;
        report.params = std::move(found->result.params);
        report.values = std::move(found->result.values);
        report.node = found->rank;
        if (found->rank < ranks_.size()) {
            const std::vector<DeviceInfo>& devices = ranks_[found->rank].devices;
            const auto device = std::ranges::find(devices, found->device, &DeviceInfo::id);
            report.outcome.device = position_of(found->rank, std::size_t(device - devices.begin()));
        }
        distributor_.note_resumed({job, {Status::resumed}, std::move(found->result)});
        reporter_.note_end(job);
    }
}

std::optional<std::size_t> Coordinator::position_of(schedule::NodeId node, std::size_t device) const {
    return device < report_.nodes[node].devices ? std::optional(report_.nodes[node].first_device + device)
                                                : std::nullopt;
}

void Coordinator::store(schedule::NodeId node, JobUpdate update) {
    const io::JobIndex job = update.end.job;
    Outcome& outcome = update.end.outcome;
    if (outcome.device) outcome.device = position_of(node, *outcome.device);
    std::erase_if(outcome.parts, [&](const PartRun& part) { return !position_of(node, part.device); });
    for (PartRun& part : outcome.parts) part.device = *position_of(node, part.device);
    outcome.predicted.resize(std::min(outcome.predicted.size(), report_.nodes[node].devices));

    report::JobReport& report = report_.jobs[job];
    report = {std::move(report.name),
              std::move(update.end.result.params),
              std::move(outcome),
              std::move(update.end.result.values),
              update.attempts,
              node,
              update.moves,
              report_.nodes[node].first_device,
              std::move(report.command)};
    identities_.set(job, update.identity);
    has_failure_ = has_failure_ || report.went_wrong();
    reporter_.note_end(job);
}

void Coordinator::handle(schedule::NodeId from, StatusUpdate update) {
    if (status_) return;
    for (JobUpdate& job : update.ended) store(from, std::move(job));
    for (const schedule::GroupId group : update.finished) distributor_.note_finished(group);
    std::erase_if(update.running, [&](const report::RunningJob& active) { return !position_of(from, active.device); });
    for (report::RunningJob& active : update.running) active.device = *position_of(from, active.device);
    running_[from] = std::move(update.running);
}

void Coordinator::handle(schedule::NodeId from, const FinalReport& final_report) {
    gone_.insert(from);
    for (const schedule::NodeId silent : final_report.lost) losses_.emplace(silent, from);
    if (signal_ == 0) signal_ = final_report.signal;
    report_.restarts += final_report.restarts;
    report::NodeReport& node = report_.nodes[from];
    node.messages = final_report.messages;
    node.is_retired = final_report.is_retired;
    node.battery = final_report.battery;
    // Ranks that use the same hardware have each counted all that it took.
    for (std::size_t device = 0; device < std::min(node.devices, final_report.energy_j.size()); ++device) {
        const auto is_it = std::bind_front(is_same_hardware, std::cref(ranks_[from].devices[device]));
        const auto users = std::ranges::count_if(ranks_, [&](const RankFacts& rank) {
            return rank.host == node.host && std::ranges::any_of(rank.devices, is_it);
        });
        if (const auto energy_j = final_report.energy_j[device])
            report_.energy_j[node.first_device + device] = *energy_j / double(users);
    }
}

void Coordinator::handle(schedule::NodeId from, const Printed& printed) {
    auto& [out, err] = printing_[from];
    out.append(printed.out);
    err.append(printed.err);
    if (!printed.is_last) return;
    if (!context_.print_captured(out, err) && !std::exchange(has_lost_output_, true))
        reporter_.note_error("what the commands print cannot be written, so no more jobs start");
    printing_.erase(from);
}

void Coordinator::show_progress() {
    constexpr double between_samples_s = 0.05;
    if (!reporter_.shows_progress() || now_s() < std::min(progress_due_s_, context_.console.next_show_s())) return;
    progress_due_s_ = now_s() + between_samples_s;
    std::vector<report::RunningJob> all;
    for (const std::vector<report::RunningJob>& running : running_)
        all.insert(all.end(), running.begin(), running.end());
    reporter_.note_running(std::move(all), std::nullopt);
}

void Coordinator::note_losses(const Network& network) {
    for (const schedule::NodeId silent : network.lost()) {
        gone_.insert(silent);
        losses_.emplace(silent, coordinator_rank);
    }
    for (const auto& [silent, watcher] : losses_) {
        if (reported_losses_.insert(silent).second) reporter_.note_error(network.describe_loss(silent, watcher));
    }
}

void Coordinator::step(Transport& transport) {
    if (status_) return;
    note_losses(transport.network());
    const Stop stop{signal_, signal_ != 0 || !losses_.empty()};
    const bool must_stop = stop.kills || has_lost_output_ || distributor_.is_over() ||
                           (has_failure_ && context_.options.worker.session.fail_fast);
    if (must_stop && stop_ != stop) {
        transport.broadcast(stop_.emplace(stop));
        const double wait_s = signal_ != 0 ? final_report_timeout_s : transport.network().grace_s() / 2;
        if (stop.kills) deadline_s_ = std::min(deadline_s_, now_s() + wait_s);
    }
    if (!stop_) {
        for (GroupMessage& message : distributor_.take_ready(report_, identities_)) {
            const schedule::NodeId to = message.note.to;
            transport.send(to, std::move(message));
        }
    }
    show_progress();
    if (gone_.size() < ranks_.size() && now_s() < deadline_s_) return;
    status_ = reporter_.conclude(signal_);
    if (!losses_.empty() && env::ompi_comm_world_size.find() != nullptr)
        context_.console.tell("mpirun may now wait minutes for a host that it cannot reach: Ctrl-C then loses nothing");
    transport.broadcast(Exit{*status_});
}

int Coordinator::abandon(const std::string& error) {
    reporter_.note_error(error);
    return status_ ? std::max(*status_, 1) : reporter_.conclude(signal_);
}

}  // namespace pdlb::cluster
