#include "kernel/analysis/launch_grid.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::kernel {
namespace {

constexpr std::size_t eighths = 8;

/// Which eighth each dimension takes in each sample: every one once, and half of them on each side of a diagonal.
constexpr std::array<std::array<std::size_t, eighths>, 3> eighth_orders{
    {{0, 1, 2, 3, 4, 5, 6, 7}, {4, 2, 6, 0, 7, 1, 5, 3}, {2, 7, 3, 6, 1, 4, 0, 5}}};

/// Part of an axis, and the one index that stands for it.
struct Stratum {
    double index = 0;
    double length = 0;
    std::size_t eighth = 0;
};

/// Eighths, with the first cut into ever smaller parts, each `ratio` times the one before: kernels single out the
/// first few work-items, as in `if (id == 0)` and `if (id < stride)`.
std::vector<Stratum> stratify(double extent, double ratio, std::size_t cuts) {
    std::vector<Stratum> strata;
    strata.reserve(eighths + cuts + 1);
    const auto add = [&](double begin, double end, double index, std::size_t eighth) {
        if (end > begin) strata.push_back({std::clamp(std::floor(index), begin, end - 1), end - begin, eighth});
    };
    const auto edge = [&](std::size_t eighth) { return std::ceil(extent * double(eighth) / eighths); };
    for (const std::size_t eighth : {3, 4, 1, 6, 2, 5, 7}) {
        add(edge(eighth), edge(eighth + 1), extent * eighth_sample(eighth), eighth);
    }
    double end = edge(1);
    for (std::size_t cut = 1; cut <= cuts && end > 1; ++cut) {
        const double begin = cut == cuts ? 1 : std::ceil(end / ratio);
        add(begin, end, cut == 1 ? extent * eighth_sample(0) : (begin + end) / 2, 0);
        end = begin;
    }
    add(0, 1, 0, 0);
    return strata;
}

void place(WorkItem& item, std::size_t dimension, double index, const LaunchGrid& grid) {
    item.group[dimension] = std::floor(index / grid.local[dimension]);
    item.local[dimension] = index - item.group[dimension] * grid.local[dimension];
}

}  // namespace

double eighth_sample(std::size_t index) {
    constexpr std::array<double, eighths / 2> lower{0.0679137, 0.1813719, 0.3183099, 0.4342945};
    return index < lower.size() ? lower.at(index) : 1 - lower.at(eighths - 1 - index);
}

LaunchGrid::LaunchGrid(const Launch& launch) {
    double room = 256;
    for (std::size_t axis = 0; axis < std::min(launch.global.dimensions, global.size()); ++axis) {
        global[axis] = double(launch.global.sizes[axis]);
        if (axis < launch.offset.dimensions) offset[axis] = double(launch.offset.sizes[axis]);
        const double likely = axis + 1 < launch.global.dimensions ? std::min(room, 32.0) : room;
        const double wanted = axis < launch.local.dimensions ? double(launch.local.sizes[axis]) : likely;
        local[axis] = std::max(1.0, std::min(wanted, global[axis]));
        room = std::floor(room / local[axis]);
    }
}

double LaunchGrid::groups(std::size_t dimension) const {
    return std::ceil(global[dimension] / local[dimension]);
}

std::size_t LaunchGrid::fastest_dimension() const {
    const auto* const found = std::ranges::find_if(local, [](double size) { return size > 1; });
    return found != local.end() ? std::size_t(found - local.begin()) : 0;
}

WorkItem LaunchGrid::middle_item() const {
    WorkItem item;
    for (std::size_t axis = 0; axis < 3; ++axis) item.group[axis] = std::floor(groups(axis) * eighth_sample(4 - axis));
    return item;
}

WorkItem LaunchGrid::last_item() const {
    WorkItem item;
    for (std::size_t axis = 0; axis < 3; ++axis) place(item, axis, global[axis] - 1, *this);
    return item;
}

std::vector<ItemSample> LaunchGrid::sample(Variables control) const {
    if ((control & variable::any_id) == 0) return {{middle_item(), 1}};

    // The strata run through a group if the kernel tests local ids, and else along the first dimension that it tests.
    const bool in_group = (control & variable::place_in_group) != 0 && group_size() >= eighths;
    std::size_t main_axis = 0;
    while (main_axis < 2 && ((control & variable::group_id(main_axis)) == 0 || global[main_axis] == 1)) ++main_axis;
    if (global[main_axis] == 1) main_axis = 0;
    const double extent = in_group ? group_size() : global[main_axis];
    if (in_group) main_axis = 0;

    std::vector<ItemSample> samples;
    const std::vector<Stratum> strata = in_group ? stratify(extent, 2, 7) : stratify(extent, 16, 2);
    samples.reserve(strata.size() + 1);
    for (const Stratum& stratum : strata) {
        WorkItem item;
        double rest = stratum.index;
        for (std::size_t axis = 0; axis < 3; ++axis) {
            const std::size_t eighth = eighth_orders.at((axis + 3 - main_axis) % 3).at(stratum.eighth);
            const bool stratified = !in_group && axis == main_axis;
            place(item, axis, stratified ? stratum.index : std::floor(global[axis] * eighth_sample(eighth)), *this);
            if (!in_group) continue;
            const double row = std::floor(rest / local[axis]);
            item.local[axis] = rest - row * local[axis];
            rest = row;
        }
        samples.push_back({item, stratum.length / extent});
    }
    if (extent < work_items()) {  // The very first work-item is then no stratum of its own.
        samples.back().share -= 1 / work_items();
        samples.push_back({{}, 1 / work_items()});
    }
    return samples;
}

}  // namespace pdlb::kernel
