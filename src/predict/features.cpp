#include "predict/features.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pdlb::predict {

std::vector<float> launch_features(const kernel::LaunchWork& work, const Hardware& hardware,
                                   std::span<const double> seconds) {
    const auto share = [&](double count) { return count / std::max(work.operations, 1e-9); };
    const auto size = [](double count) { return std::log2(1 + count); };
    const std::array general{
        size(work.work_items / hardware.units),
        size(work.group_size),
        size(work.operations),
        size(work.footprint_bytes),
        size(walk_bytes(work)),
        share(work.float_ops),
        share(work.branches),
        share(work.loads.all.count),
        share(work.stores.all.count),
        work.divergent_share,
        work.loop_share,
        work.vector_share,
        work.guessed_share,
    };
    std::vector<float> features(general.begin(), general.end());
    const double total = std::accumulate(seconds.begin(), seconds.end(), 0.0);
    for (const double part : seconds) features.push_back(float(part / total));
    return features;
}

kernel::StaticFeatures static_features_of(const JobWork& job) {
    kernel::StaticFeatures sums;
    for (const KernelWork& kernel : job.kernels) {
        std::ranges::transform(sums.counts, kernel.features.counts, sums.counts.begin(), std::plus{});
    }
    return sums;
}

std::vector<float> paper_features(const JobWork& job) {
    const kernel::StaticFeatures sums = static_features_of(job);
    std::vector<float> features;
    features.reserve(paper_selection.size() + 1);
    for (const kernel::StaticFeature feature : paper_selection) features.push_back(float(sums[feature]));
    features.push_back(float(std::log2(1 + job.data.memory)));
    return features;
}

}  // namespace pdlb::predict
