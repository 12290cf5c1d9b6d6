#include "predict/regressor.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace pdlb::predict {

double Regressor::predict(std::span<const float> features) const {
    double sum = bias;
    for (std::size_t index = 0; index < weights.size(); ++index) sum += weights[index] * features[index];

    // Several trees are walked side by side, so that their cache misses overlap.
    constexpr std::size_t abreast = 16;
    for (std::size_t first = 0; first < roots.size(); first += abreast) {
        const std::size_t count = std::min(abreast, roots.size() - first);
        std::array<const TreeNode*, abreast> at{};
        for (std::size_t tree = 0; tree < count; ++tree) at[tree] = &nodes[roots[first + tree]];
        for (unsigned splits = 1; splits != 0;) {
            splits = 0;
            for (std::size_t tree = 0; tree < count; ++tree) {
                const TreeNode node = *at[tree];
                const auto left = static_cast<unsigned>(features[node.feature] < node.value);
                at[tree] += left * unsigned(node.right != 0) + (1 - left) * node.right;
                splits |= node.right;
            }
        }
        for (std::size_t tree = 0; tree < count; ++tree) sum += at[tree]->value;
    }
    return sum;
}

bool Regressor::is_sound(std::size_t features) const {
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        const TreeNode& node = nodes[index];
        if (!std::isfinite(node.value) || node.feature >= features || index + node.right >= nodes.size()) return false;
    }
    return (weights.empty() || weights.size() == features) &&
           std::ranges::all_of(roots, [&](std::uint32_t root) { return root < nodes.size(); });
}

}  // namespace pdlb::predict
