#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace pdlb::predict {

/// Trees are stored depth first, so a split's left child is the next node.
struct TreeNode {
    float value = 0;  ///< A leaf's output, or the threshold below which a split goes left.
    std::uint16_t feature = 0;
    std::uint16_t right = 0;  ///< How many nodes further on its right child is; 0 in a leaf.
};

/// A constant, plus a linear function, plus a sum of trees: any of the three kinds of model that are fitted.
/// It refers to arrays that something else owns.
struct Regressor {
    double bias = 0;
    std::span<const double> weights;  ///< One for each feature, or none.
    std::span<const std::uint32_t> roots;
    std::span<const TreeNode> nodes;

    double predict(std::span<const float> features) const;
    /// Whether `predict` stays within the arrays, given this many features.
    bool is_sound(std::size_t features) const;
};

}  // namespace pdlb::predict
