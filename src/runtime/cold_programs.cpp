#include "runtime/cold_programs.hpp"

#include <algorithm>
#include <cmath>

#include "device/opencl/pocl_launch.hpp"

namespace pdlb::runtime {

ColdPrograms::ColdPrograms(const schedule::Machine& machine, const Home& home, const std::function<void()>& on_compiled)
    : machine_(machine) {
    const auto has_other_driver = [](const DeviceInfo& device) { return device.platform != pocl_platform; };
    if (home.cache.empty() || std::ranges::none_of(machine.devices, has_other_driver)) return;
    for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        if (machine.devices[device].is_pocl_cpu())
            precompilers_.try_emplace(device, machine.devices[device], home, on_compiled);
    }
}

std::optional<double> ColdPrograms::seconds_on_other_drivers(const LocalJob& job) const {
    std::optional<double> least_s;
    for (std::size_t device = 0; device < job.outcome.predicted.size(); ++device) {
        const std::optional<Estimate>& estimate = job.outcome.predicted[device];
        if (estimate && machine_.devices[device].platform != pocl_platform)
            least_s = std::min(estimate->total_s(), least_s.value_or(HUGE_VAL));
    }
    return least_s;
}

/// Null if the job may go to the device now.
std::shared_ptr<const device::Precompiler::Need> ColdPrograms::need_of(const LocalJob& job, std::size_t device,
                                                                       double pool_s) {
    const Work& work = *job.work;
    const std::optional<double> elsewhere_s = seconds_on_other_drivers(job);
    if (!elsewhere_s || !job.outcome.predicted[device]) return nullptr;
    const double own_s = job.outcome.predicted[device]->total_s();
    if (own_s + device::usual_pocl_compile_s < *elsewhere_s) return nullptr;

    const DeviceProgram& program = work.program_on(device);
    const std::shared_ptr<const ProgramSource>& source = program.source_for(work.job());
    // No binary can stand for these.
    if (program.analysis->has_variables || source->is_transient || !source->search_folders.empty()) return nullptr;
    device::Specializations specializations;
    for (const KernelUse& use : work.profile->kernels) {
        const KernelSignature* kernel = program.signature_of(use.kernel);
        if (kernel == nullptr) return nullptr;
        for (const Launch& launch : use.samples)
            specializations.insert(device::pocl_specialization(launch, *kernel, machine_.devices[device]));
    }
    const auto rank = own_s < pool_s ? std::optional(own_s / *elsewhere_s) : std::nullopt;
    return precompilers_.at(device).require(source, specializations, rank);
}

void ColdPrograms::review(const LocalJobs& jobs, double backlog_s) {
    if (precompilers_.empty()) return;
    double pool_s = backlog_s + machine_.gpu_opening_and_closing_s();
    for (const auto& job : jobs) pool_s += seconds_on_other_drivers(*job).value_or(0);
    const Work* last = nullptr;
    for (const auto& job : jobs) {
        Work& work = *job->work;
        if (!work.error.empty() || !work.program) continue;
        if (last != nullptr && last->profile == work.profile && last->program == work.program &&
            last->job().tune == work.job().tune && last->job().device == work.job().device) {
            work.cold_on = last->cold_on;
            continue;
        }
        last = &work;
        for (const auto& [device, precompiler] : precompilers_) {
            if (auto need = need_of(*job, device, pool_s)) work.cold_on.emplace_back(device, std::move(need));
        }
    }
    for (auto& [device, precompiler] : precompilers_) precompiler.start();
}

void ColdPrograms::close() {
    for (auto& [device, precompiler] : precompilers_) precompiler.close();
}

}  // namespace pdlb::runtime
