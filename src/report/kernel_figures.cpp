#include "report/kernel_figures.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

namespace pdlb::report {

std::vector<KernelFigures> kernel_figures(const RunReport& report) {
    std::vector<KernelFigures> all;
    std::map<std::tuple<std::string, std::size_t, std::vector<std::string>>, std::size_t> positions;
    for (const JobReport& job : report.jobs) {
        const Outcome& outcome = job.outcome;
        if (outcome.status != Status::done || !outcome.device) continue;
        for (const KernelTime& time : outcome.timing.kernels) {
            const auto [known, is_new] =
                positions.try_emplace({time.kernel, *outcome.device, time.changes}, all.size());
            if (is_new) all.push_back({time.kernel, *outcome.device, time.changes});
            KernelFigures& figures = all[known->second];
            ++figures.jobs;
            figures.guarded_jobs += time.is_guarded ? 1 : 0;
            figures.seconds += time.seconds;
            if (time.speedup <= 0) continue;
            figures.gain.tuned_s += time.seconds;
            figures.gain.as_written_s += time.seconds * time.speedup;
        }
    }
    std::ranges::stable_sort(all, std::greater(), &KernelFigures::seconds);
    return all;
}

}  // namespace pdlb::report
