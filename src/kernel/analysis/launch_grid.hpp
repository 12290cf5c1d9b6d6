#pragma once

#include <array>
#include <vector>

#include "job/steps.hpp"
#include "kernel/analysis/terms.hpp"

namespace pdlb::kernel {

/// One number for each dimension.
using Coordinates = std::array<double, 3>;

struct WorkItem {
    Coordinates local{};
    Coordinates group{};
};

struct ItemSample {
    WorkItem item;
    double share = 0;  ///< Of the launch's work-items that it stands for.
};

/// A launch's range, with a likely local size where it gives none. The launch must have work-items.
struct LaunchGrid {
    Coordinates global{1, 1, 1};
    Coordinates local{1, 1, 1};
    Coordinates offset{};

    explicit LaunchGrid(const Launch& launch);

    double work_items() const { return global[0] * global[1] * global[2]; }
    double group_size() const { return local[0] * local[1] * local[2]; }
    double groups(std::size_t dimension) const;
    /// The dimension along which the work-items of a group follow each other: the first that has several.
    std::size_t fastest_dimension() const;

    /// The first work-item of a group near the middle.
    WorkItem middle_item() const;
    WorkItem last_item() const;
    /// A few work-items that stand for all, in a kernel whose flow depends on `control`. The first is a typical one.
    std::vector<ItemSample> sample(Variables control) const;
};

/// Where in a range, from 0 to 1, to take the sample of its `index`th eighth. The second half mirrors the first, and
/// none is a round number, so that tests of an index's bits and triangular bounds come out even.
double eighth_sample(std::size_t index);

}  // namespace pdlb::kernel
