#include "frontend/cluster/cluster_command.hpp"

#include <fmt/core.h>

#include <thread>

#include "frontend/cluster/coordinator.hpp"
#include "frontend/cluster/participant.hpp"
#include "report/summary.hpp"
#include "report/terminal_text.hpp"
#include "support/printable.hpp"
#include "support/settings.hpp"

namespace pdlb::cluster {
namespace {

/// After a signal: how long a rank waits for the report, since its exit makes the launcher kill the coordinator; and
/// then how long for the other ranks, some of which may be dead.
constexpr double longest_wait_for_head_s = 10;
constexpr double longest_wait_to_leave_s = 0.5;

/// Of all that the ranks must agree on.
Digest digest_of_run(const io::JobFile& file, const run::RunOptions& options, const ClusterOptions& cluster) {
    Hasher hasher;
    hasher.add(PDLB_VERSION).add(cluster.method).add(std::uint64_t{options.worker.session.dry_run});
    hasher.add(std::uint64_t{options.worker.session.fail_fast});
    for (const auto& [name, value] : file.options.settings) hasher.add(name).add(value);
    for (const auto& [path, document] : file.documents->files()) hasher.add(document->text);
    for (const io::JobEntry& entry : file.entries) hasher.add(entry.name);
    return hasher.digest();
}

/// Under a launcher that MPI does not know, each process takes itself for a whole cluster, and would run every job.
void check_launcher(std::size_t ranks) {
    for (const EnvironmentVariable variable : {env::ompi_comm_world_size, env::pmi_size, env::slurm_step_num_tasks}) {
        const char* started = variable.find();
        if (started == nullptr) continue;
        if (ranks > 1 || std::string_view(started) == "1") return;
        throw InputError(
            fmt::format("{} is {}, but MPI sees only this rank: use the mpirun of the MPI that pdlb-cluster was built "
                        "with, or srun --mpi=pmix",
                        variable.name, started));
    }
}

/// One rank, from the opening of its pool to its exit.
class RankRun {
public:
    RankRun(run::RunContext& context, const ClusterOptions& cluster, Network& network)
        : context_(context), cluster_(cluster), network_(network) {}

    int run(Bootstrap& bootstrap) {
        open(bootstrap);
        const schedule::Roster roster =
            roster_of(bootstrap.ranks(), wanted_devices(context_.file.entries, bootstrap.ranks()));
        Transport transport(network_);
        participant_.emplace(cluster_, roster, transport, pool_, context_);
        pool_.measure_energy();
        try {
            const int status = serve(transport);
            pool_.wait_for_exit();
            const bool is_cut_short = status > 128 || participant_->was_aborted() || !network_.lost().empty();
            network_.leave(is_cut_short ? now_s() + longest_wait_to_leave_s : HUGE_VAL);
            if (!is_cut_short && !network_.lost().empty())
                context_.console.warn(fmt::format("rank {} fell silent after the run had ended", network_.lost()[0]));
            return status;
        } catch (const Error& error) {
            pool_.close();
            if (coordinator_) return coordinator_->abandon(error.what());
            context_.console.tell(error.what());
            return 1;
        }
    }

private:
    bool is_coordinator() const { return network_.rank() == coordinator_rank; }

    void open(Bootstrap& bootstrap) {
        // The coordinator's journal first, or two runs could each hold some that the other waits for.
        const std::filesystem::path journal = run::journal_of_rank(context_.options.journal_path(), network_.rank());
        bootstrap.step([&](RankFacts&) {
            if (is_coordinator()) pool_.open_journal(journal);
        });
        bootstrap.step([&](RankFacts& own) {
            if (!is_coordinator()) pool_.open_journal(journal);
            pool_.wait_until_open();
            if (pool_.status().phase != worker::WorkerStatus::Phase::open) {
                throw Error("the process that runs the jobs dies as it starts: check the OpenCL drivers with clinfo");
            }
            own.devices = pool_.report().devices;
            BatteryWatch battery;
            battery.read(0);
            own.uptime_s = battery.uptime_s();
        });
        bootstrap.step([&](RankFacts&) {
            if (is_coordinator()) coordinator_.emplace(context_, cluster_, bootstrap.ranks());
        });
    }

    /// Returns the exit status.
    int serve(Transport& transport) {
        for (double deadline_s = HUGE_VAL; now_s() < deadline_s;) {
            // A flood of messages must not keep the pool waiting.
            for (const double until_s = now_s() + 0.01; now_s() < until_s;) {
                std::optional<Message> message = transport.receive();
                if (!message) break;
                if (const auto* exit_message = std::get_if<Exit>(&message->body)) return exit_message->status;
                deliver(std::move(*message));
            }
            participant_->step();
            if (coordinator_) coordinator_->step(transport);
            if (!participant_->has_left()) {
                pool_.step(now_s() + transport.pause_s());
            } else {
                if (!network_.lost().empty()) deadline_s = std::min(deadline_s, note_loss());
                if (context_.signals.received() != 0)
                    deadline_s = std::min(deadline_s, now_s() + longest_wait_for_head_s);
                std::this_thread::sleep_for(std::chrono::duration<double>(transport.pause_s()));
            }
        }
        return context_.signals.received() != 0 ? 128 + context_.signals.received() : 1;
    }

    /// Returns until when to wait for the coordinator, which a launcher would kill at this rank's exit.
    double note_loss() {
        if (network_.lost().front() == coordinator_rank && !std::exchange(has_lost_coordinator_, true)) {
            participant_->save_unconfirmed_output();
            context_.console.tell(network_.describe_loss(coordinator_rank, network_.rank()));
        }
        return now_s() + network_.grace_s();
    }

    void deliver(Message message) {
        if (auto* groups = std::get_if<GroupMessage>(&message.body)) participant_->handle(std::move(*groups));
        if (const auto* stop = std::get_if<Stop>(&message.body)) participant_->handle(*stop);
        if (auto* update = std::get_if<StatusUpdate>(&message.body))
            coordinator_->handle(message.from, std::move(*update));
        if (const auto* last = std::get_if<FinalReport>(&message.body)) coordinator_->handle(message.from, *last);
        if (const auto* printed = std::get_if<Printed>(&message.body)) coordinator_->handle(message.from, *printed);
    }

    run::RunContext& context_;
    const ClusterOptions& cluster_;
    Network& network_;
    run::FileRun pool_{
        context_, [this](io::JobIndex job) { participant_->note_end(job); },
        [this](const CapturedOutput& out, const CapturedOutput& err) { return participant_->print(out, err); }};
    std::optional<Coordinator> coordinator_;
    std::optional<Participant> participant_;
    bool has_lost_coordinator_ = false;
};

/// Joins the other ranks, and returns what `part` does.
int as_rank(const ClusterOptions& cluster,
            const std::function<int(Network&, run::StopSignals&, Bootstrap&)>& part) try {
    run::StopSignals signals;  // Before MPI's threads.
    Network network(cluster.rank_timeout_s);
    Bootstrap bootstrap(network, signals);
    try {
        bootstrap.step([&](RankFacts&) { check_launcher(network.size()); });
        return part(network, signals, bootstrap);
    } catch (const BootstrapError& error) {
        if (network.rank() == coordinator_rank) fmt::print(stderr, "pdlb-cluster: {}\n", printable(error.what()));
        network.leave(HUGE_VAL);
        return 2;
    }
} catch (const LostRankError& error) {
    fmt::print(stderr, "pdlb-cluster: {}\n", printable(error.what()));
    return 1;
}

}  // namespace

int run_on_cluster(run::RunOptions options, const ClusterOptions& cluster) {
    const double start_s = now_s();
    run::StopSignals::exit_on_any();
    io::JobFile file;
    std::exception_ptr refusal;
    try {
        if (options.reads_stdin())
            throw InputError("every rank reads the jobs, so they cannot come from stdin: name a file");
        options.claim_outputs();
        file = options.read_jobs();
    } catch (const Error&) {
        refusal = std::current_exception();  // To be reported once, and not by every rank.
    }
    return as_rank(cluster, [&](Network& network, run::StopSignals& signals, Bootstrap& bootstrap) {
        bootstrap.step([&](RankFacts&) {
            if (refusal) std::rethrow_exception(refusal);
            for (const schedule::NodeId rank : cluster.first_nodes) {
                if (rank < network.size()) continue;
                throw InputError(
                    fmt::format("--start-on: there is no rank {}: the last is {}", rank, network.size() - 1));
            }
        });
        bootstrap.compare(
            digest_of_run(file, options, cluster),
            "jobs, options or releases: start one pdlb-cluster everywhere, on a file system that all hosts share");
        bootstrap.share_out_hosts(options.worker.executor, cluster.keeps_binding);
        const bool is_coordinator = network.rank() == coordinator_rank;
        const std::string speaker =
            is_coordinator ? "pdlb-cluster" : fmt::format("pdlb-cluster: rank {}", network.rank());
        const bool shows_progress = is_coordinator && !options.quiet && !options.worker.session.dry_run;
        run::RunContext context{options, file, signals, {speaker, shows_progress, start_s}};
        return RankRun(context, cluster, network).run(bootstrap);
    });
}

int list_cluster_devices(const run::RunOptions& options, const ClusterOptions& cluster) {
    return as_rank(cluster, [&](Network& network, run::StopSignals&, Bootstrap& bootstrap) {
        runtime::ExecutorOptions pool = options.worker.executor;
        bootstrap.share_out_hosts(pool, cluster.keeps_binding);
        bootstrap.step([&](RankFacts& own) { own.devices = worker::WorkerExecutor::list_devices(pool); });
        if (network.rank() == coordinator_rank) {
            std::vector<report::TableRow> rows{{"rank", "cores", "host"}};
            for (const RankFacts& rank : bootstrap.ranks()) {
                rows.push_back({std::to_string(rows.size() - 1), std::to_string(rank.cores.size()), rank.host});
            }
            fmt::print("{}\n{}", printable(report::format_table(rows)),
                       report::format_device_list(devices_of_cluster(bootstrap.ranks())));
        }
        network.leave(HUGE_VAL);
        return 0;
    });
}

}  // namespace pdlb::cluster
