#pragma once

#include <cmath>

#include "device/energy/energy_meter.hpp"
#include "frontend/run/console.hpp"
#include "frontend/run/file_run.hpp"
#include "frontend/run/resume.hpp"
#include "frontend/run/run_options.hpp"
#include "frontend/run/stop_signals.hpp"

namespace pdlb::run {

/// One process's share of a run, which is all of it under pdlb-run: its jobs, the journal of what they do, and the
/// energy that this takes.
class JournaledRun {
public:
    /// Called for each job that ends, once the journal has it.
    using Listener = std::function<void(io::JobIndex)>;

    /// The options, the file, the console and the signals must outlive this.
    JournaledRun(const RunOptions& options, const io::JobFile& file, Console& console, StopSignals& signals,
                 Listener listener);

    FileRun& jobs() { return jobs_; }
    report::RunReport& report() { return report_; }
    JobIdentities& identities() { return identities_; }
    /// Null in a dry run, before `open_journal`, and after `close`.
    Journal* journal() { return journal_ ? &*journal_ : nullptr; }

    /// Waits for another run that has it, unless the jobs come from stdin.
    void open_journal(const std::filesystem::path& path);
    /// From when the devices are known.
    void measure_energy() { measures_energy_ = !report_.dry_run; }

    /// Waits for an event, `until_s` or a readable `input`, and handles all events. True if `input` is readable. Throws
    /// as FileRun::handle_events does.
    bool step(double until_s, int input = -1);
    /// The signal that has asked for the run to stop, or zero.
    int signal() const { return signal_; }
    /// No more jobs run: those that still do are killed. `wait_for_exit` follows.
    void close();
    void wait_for_exit();
    /// Stops all jobs at once, and records those that had ended.
    void abort();

private:
    void note_end(io::JobIndex job, const io::JobRecord* record);

    const RunOptions& options_;
    Console& console_;
    StopSignals& signals_;
    Listener listener_;
    report::RunReport report_;
    JobIdentities identities_;
    std::optional<Journal> journal_;
    FileRun jobs_;
    bool measures_energy_ = false;
    std::optional<device::EnergyMeter> energy_;
    double energy_due_s_ = HUGE_VAL;
    int signal_ = 0;
};

}  // namespace pdlb::run
