#include "supervise/local_pool.hpp"

#include <fmt/core.h>

#include <array>

#include "base/clock.hpp"

namespace pdlb::core {

LocalPool::LocalPool(const RunOptions& options, const JobFile& file, Console& console, StopSignals& signals,
                     Listener listener)
    : options_(options),
      console_(console),
      signals_(signals),
      listener_(std::move(listener)),
      report_{options.supervisor.pool.policy, options.supervisor.pool.dry_run},
      identities_(file.entries),
      supervisor_(file, options.supervisor,
                  options.reads_stdin() ? WorkerStreams{.out = STDERR_FILENO} : console.worker_streams(), report_,
                  std::bind_front(&LocalPool::note_end, this), console.warner()) {}

void LocalPool::open_journal(const std::filesystem::path& path) {
    constexpr int lock_retry_ms = 50;
    if (report_.dry_run) return;
    bool told = false;
    journal_.emplace(path, console_.warner(), [&] {
        if (options_.reads_stdin()) {  // The other stream may never end.
            console_.warn(
                fmt::format("another run has {}, so this one keeps no journal: give it --out", path.string()));
            return false;
        }
        if (!std::exchange(told, true)) {
            console_.tell(fmt::format(
                "waiting for another run, which has {}; with --out, runs need not wait for each other", path.string()));
        }
        pollfd watched{signals_.descriptor(), POLLIN, 0};
        poll(&watched, 1, lock_retry_ms);
        return signals_.received() == 0;
    });
}

bool LocalPool::step(double until_s, int input) {
    signal_ = signals_.received();
    if (signal_ != 0) return false;
    std::array<pollfd, 3> watched{
        {{signals_.descriptor(), POLLIN, 0}, {console_.relay_descriptor(), POLLIN, 0}, {input, POLLIN, 0}}};
    supervisor_.step(watched, std::min({until_s, console_.next_show_s(), energy_due_s_}), [&] {
        if (watched[0].revents != 0) signal_ = signals_.received();
        if (!signals_.take_continued()) return;
        supervisor_.restart_clocks();
        console_.abandon_panel();
    });
    if (journal_) journal_->flush();
    if (watched[1].revents != 0) console_.relay();
    if (measures_energy_ && supervisor_.was_ever_ready() && (!energy_ || now_s() >= energy_due_s_)) {
        if (!energy_) energy_.emplace(report_.devices);
        report_.energy_j = energy_->joules();
        energy_due_s_ = now_s() + EnergyMeter::longest_unread_s;
    }
    return watched[2].revents != 0;
}

void LocalPool::close() {
    if (signal_ != 0 || supervisor_.has_work()) supervisor_.kill();
    supervisor_.dismiss();
    journal_.reset();
    if (energy_) report_.energy_j = energy_->joules();
}

void LocalPool::note_end(JobIndex job, const JobReport& report, const JobRecord* record) {
    if (record != nullptr && journal_) {
        const std::string device = report.outcome.device ? report_.devices[*report.outcome.device].id : "";
        if (const auto stored = identities_.record(job, *record, report, device)) journal_->add(*stored, report.name);
    }
    listener_(job);
}

}  // namespace pdlb::core
