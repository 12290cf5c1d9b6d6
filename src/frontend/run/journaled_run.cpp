#include "frontend/run/journaled_run.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <array>

#include "support/clock.hpp"

namespace pdlb::run {
namespace {

worker::WorkerOptions worker_options(const RunOptions& options, const Console& console) {
    worker::WorkerOptions worker = options.worker;
    worker.streams = options.reads_stdin() ? worker::WorkerStreams{.out = STDERR_FILENO} : console.worker_streams();
    return worker;
}

}  // namespace

JournaledRun::JournaledRun(const RunOptions& options, const io::JobFile& file, Console& console, StopSignals& signals,
                           Listener listener)
    : options_(options),
      console_(console),
      signals_(signals),
      listener_(std::move(listener)),
      report_{options.worker.executor.policy, options.worker.session.dry_run},
      identities_(file.entries),
      jobs_(file, worker_options(options, console), report_, std::bind_front(&JournaledRun::note_end, this),
            console.warner()) {}

void JournaledRun::open_journal(const std::filesystem::path& path) {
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

bool JournaledRun::step(double until_s, int input) {
    signal_ = signals_.received();
    if (signal_ != 0) return false;
    std::array<pollfd, 4> watched{{{signals_.descriptor(), POLLIN, 0},
                                   {console_.relay_descriptor(), POLLIN, 0},
                                   {input, POLLIN, 0},
                                   {jobs_.descriptor(), POLLIN, 0}}};
    const double wait_s = std::min({until_s, console_.next_show_s(), energy_due_s_}) - now_s();
    poll(watched.data(), watched.size(), int(std::clamp(std::ceil(wait_s * 1e3), 0.0, 1e9)));
    if (watched[0].revents != 0) signal_ = signals_.received();
    if (signals_.take_continued()) console_.abandon_panel();
    jobs_.handle_events();
    if (journal_) journal_->flush();
    if (watched[1].revents != 0) console_.relay();
    if (measures_energy_ && jobs_.status().phase == worker::WorkerStatus::Phase::open &&
        (!energy_ || now_s() >= energy_due_s_)) {
        if (!energy_) energy_.emplace(report_.devices);
        report_.energy_j = energy_->joules();
        energy_due_s_ = now_s() + device::EnergyMeter::longest_unread_s;
    }
    return watched[2].revents != 0;
}

void JournaledRun::abort() {
    jobs_.executor().abort();
    jobs_.executor().wait_all();
    if (jobs_.status().phase != worker::WorkerStatus::Phase::refused) jobs_.handle_events();
}

void JournaledRun::wait_for_exit() {
    std::array<pollfd, 2> watched{{{signals_.descriptor(), POLLIN, 0}, {jobs_.descriptor(), POLLIN, 0}}};
    for (jobs_.handle_events(); jobs_.status().phase != worker::WorkerStatus::Phase::closed && signals_.received() == 0;
         jobs_.handle_events())
        poll(watched.data(), watched.size(), -1);
}

void JournaledRun::close() {
    if (signals_.received() != 0 || jobs_.has_work()) abort();
    jobs_.executor().dismiss();
    journal_.reset();
    if (energy_) report_.energy_j = energy_->joules();
}

void JournaledRun::note_end(io::JobIndex job, const io::JobRecord* record) {
    const report::JobReport& report = report_.jobs[job];
    if (record != nullptr && journal_) {
        const std::string device = report.outcome.device ? report_.devices[*report.outcome.device].id : "";
        if (const auto stored = identities_.record(job, *record, report, device)) journal_->add(*stored, report.name);
    }
    listener_(job);
}

}  // namespace pdlb::run
