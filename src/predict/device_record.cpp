#include "predict/device_record.hpp"

#include <algorithm>
#include <bit>

#include "predict/probes.hpp"

namespace pdlb::predict {
namespace {

bool has_moved(double before, double after) {
    return std::max(before, after) > 1.1 * std::min(before, after);
}

}  // namespace

DeviceRecord::DeviceRecord(const DeviceHistory& history)
    : history_(history), probes_(history.load(LogKey::probes)), recent_(history.load(LogKey::programs)) {
    refit();
}

void DeviceRecord::add_program(std::uint64_t program, RunLog earlier_runs) {
    programs_.try_emplace(program, Program{std::move(earlier_runs)});
}

void DeviceRecord::restate(const JobOnDevice& job) {
    Program& program = programs_.at(job.program);
    if (!program.log.restate(job.identity, job.modelled.costs)) return;
    program.correction.reset();
    ++revision_;
}

bool DeviceRecord::has_probes() const {
    return probes_.typical(Phase::kernels).size() >= least_probe_jobs;
}

Estimate DeviceRecord::estimate(const JobOnDevice& job) {
    Program& program = programs_.at(job.program);
    if (!program.correction) program.correction.emplace(program.log, factors_);
    ByPhase<double> corrections;
    for (const Phase phase : all_phases) {
        const double seconds = phase_seconds(job.modelled.costs, phase, factors_);
        corrections[phase] = program.correction->factor(phase, job.identity, seconds);
    }
    const auto seconds = [&](auto... costs) {
        return ((job.modelled.costs[costs] * factors_[costs] * corrections[phase_of(costs)]) + ...);
    };
    return {.host_s = seconds(Cost::staging, Cost::loading),
            .launch_s = seconds(Cost::floor, Cost::launch, Cost::setup),
            .kernel_s = seconds(Cost::compute, Cost::memory, Cost::fill),
            .share = job.modelled.share,
            .basis = !program.correction->empty() ? Estimate::Basis::history
                     : !job.analysed              ? Estimate::Basis::coarse
                     : measured_                  ? Estimate::Basis::calibrated
                                                  : Estimate::Basis::model};
}

bool DeviceRecord::learn(const JobOnDevice& job, const ByPhase<Bounds>& measured, Evidence evidence) {
    ++revision_;
    if (evidence == Evidence::probe) {
        probes_.add({job.identity, job.modelled.costs, measured});
        return refit();
    }
    const double before_s = estimate(job).total_s();
    Program& program = programs_.at(job.program);
    program.log.add({job.identity, job.modelled.costs, measured});
    program.correction.reset();
    // A fit takes tens of microseconds, so a program that runs often is sampled ever more rarely.
    bool device_moved = false;
    if (std::has_single_bit(++program.learned) && evidence == Evidence::ordinary) {
        recent_.add({job.program, job.modelled.costs, measured});
        device_moved = refit();
    }
    return device_moved || has_moved(before_s, estimate(job).total_s());
}

bool DeviceRecord::refit() {
    constexpr std::size_t enough_programs = 5;
    const Costs before = factors_;
    factors_ = fit_device_factors(probes_, recent_);
    measured_ = has_probes() || recent_.typical(Phase::kernels).size() >= enough_programs;
    for (auto& [key, program] : programs_) program.correction.reset();
    return std::ranges::any_of(all_costs, [&](Cost cost) { return has_moved(before[cost], factors_[cost]); });
}

void DeviceRecord::take_new(std::vector<NewRuns>& batch) {
    const auto take = [&](std::uint64_t program, RunLog& log) {
        std::vector<MeasuredRun> runs = log.take_new();
        if (!runs.empty()) batch.push_back({{history_.key(), program}, std::move(runs)});
    };
    take(LogKey::probes, probes_);
    take(LogKey::programs, recent_);
    for (auto& [key, program] : programs_) take(key, program.log);
}

}  // namespace pdlb::predict
