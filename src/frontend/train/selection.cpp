#include "frontend/train/selection.hpp"

#include <algorithm>
#include <set>

#include "frontend/train/statistics.hpp"
#include "pdlb/error.hpp"
#include "predict/features.hpp"

namespace pdlb::train {

Selection select_features(std::span<const Measurement> measurements, double limit) {
    std::vector<std::vector<double>> series(kernel::static_feature_names.size());
    std::set<std::pair<std::string, std::string>> seen;
    for (const Measurement& job : measurements) {
        if (!std::ranges::all_of(job.work.kernels, &predict::KernelWork::analysed)) continue;
        if (!seen.emplace(job.suite, job.job).second) continue;
        const kernel::StaticFeatures features = predict::static_features_of(job.work);
        for (std::size_t index = 0; index < series.size(); ++index)
            series[index].push_back(double(features.counts[index]));
    }
    if (seen.size() < 2)
        throw InputError("a correlation needs two or more jobs whose kernels were analysed; collect more");

    Selection selection;
    for (std::size_t index = 0; index < series.size(); ++index) {
        std::vector<double>& row = selection.correlations.emplace_back();
        for (const std::vector<double>& other : series) row.push_back(pearson(series[index], other));
        if (std::ranges::min(row) <= limit) selection.kept.push_back(kernel::static_feature_names[index]);
    }
    return selection;
}

}  // namespace pdlb::train
