#include "kernel/tuning/search_space.hpp"

#include <algorithm>
#include <numeric>

#include "kernel/rewrite/work_group.hpp"

namespace pdlb::kernel {
namespace {

using Group = std::array<std::size_t, 3>;

/// Any kernel's registers suffice for a group of this size on a GPU. It also bounds the stack that a CPU needs.
constexpr std::size_t max_tuned_items = 256;
constexpr std::size_t max_private_bytes = 1024;
constexpr std::size_t warp_items = 32;
/// A warp whose work-items each read another row is fastest with few rows.
constexpr std::size_t strided_width = 8;
constexpr unsigned max_factor = 32;
/// Compilers take many seconds for more.
constexpr std::uint64_t max_coarsened_instructions = 4000;

std::size_t items_of(const Group& group) {
    return group[0] * group[1] * group[2];
}

/// Whether a good share of neighbouring work-items' accesses are far apart.
bool strides(const LaunchWork& work) {
    constexpr double least_share = 0.1;
    return work.loads.strided.count + work.stores.strided.count >
           least_share * (work.loads.all.count + work.stores.all.count);
}

Extent range_of(const KernelCode& code, const Launch& launch) {
    Extent global = launch.global;
    global.sizes.at(code.axis) = std::max<std::size_t>(global.sizes.at(code.axis) / code.factor, 1);
    return global;
}

/// Its work-group, or a likely one where that is left to the driver.
Group group_of(const Variant& variant, const Launch& launch) {
    if (variant.group[0] != 0) return variant.group;
    return (launch.local.dimensions > 0 ? launch.local : largest_work_group(launch.global)).sizes;
}

/// One row, as wide as leaves a few groups for each core.
Group row_for_cpu(const Extent& global, const DeviceInfo& device) {
    constexpr double groups_for_each_unit = 4;
    std::size_t width = std::gcd(global.sizes[0], max_tuned_items);
    while (width > 1 && global.count() / double(width) < groups_for_each_unit * device.compute_units) width /= 2;
    return {width, 1, 1};
}

Variant with_group(const Variant& variant, const Group& group, const Launch& launch) {
    const bool is_own = launch.local.dimensions > 0 && group == launch.local.sizes;
    return {variant.code, is_own ? Group{} : group};
}

Variant coarsened(Variant variant, unsigned axis, unsigned factor, const SearchSpace& space) {
    Group group = group_of(variant, space.launch);
    variant.code = {true, variant.code.specializes, axis, factor};
    const Extent global = range_of(variant.code, space.launch);
    for (std::size_t each = 0; each < 3; ++each) group.at(each) = std::gcd(group.at(each), global.sizes.at(each));
    return with_group(variant, space.device.kind == DeviceKind::cpu ? row_for_cpu(global, space.device) : group,
                      space.launch);
}

bool fills_gpu(const SearchSpace& space) {
    constexpr double items_to_fill_a_unit = 1024;
    return space.launch.global.count() >= items_to_fill_a_unit * space.device.compute_units;
}

void add_coarsenings(const Variant& variant, const SearchSpace& space, std::vector<Variant>& found) {
    const auto [restricts, specializes, axis, factor, unrolls] = variant.code;
    const bool is_cpu = space.device.kind == DeviceKind::cpu;
    if (factor > 1) {
        found.push_back(coarsened(variant, axis, factor * 2, space));
        if (factor > 2) found.push_back(coarsened(variant, axis, factor / 2, space));
    }
    // A CPU's driver vectorises straight-line code across work-items by itself. A GPU needs all the work-items it has.
    if (is_cpu ? !space.kernel.tuning.has_loops : !fills_gpu(space)) return;
    if (factor == 1 && is_cpu) {
        // Neighbours that share a cache line should go together. Those in separate rows compete for the cache's sets.
        const bool is_wide = !strides(space.work);
        found.push_back(coarsened(variant, 0, is_wide ? 16 : 4, space));
        found.push_back(coarsened(variant, 0, 8, space));
    } else if (factor == 1 && space.launch.global.sizes[1] == 1) {
        found.push_back(coarsened(variant, 0, 2, space));
    }
    if (axis != 1 && space.launch.global.sizes[1] > 1) found.push_back(coarsened(variant, 1, 4, space));
}

void add_groups(const Variant& variant, const SearchSpace& space, std::vector<Variant>& found) {
    const auto [x, y, z] = group_of(variant, space.launch);
    const auto add = [&](const Group& group) {
        if (items_of(group) > 0) found.push_back(with_group(variant, group, space.launch));
    };
    if (space.device.kind == DeviceKind::cpu) {
        add(row_for_cpu(range_of(variant.code, space.launch), space.device));
    } else if (space.launch.global.sizes[1] == 1) {
        for (const std::size_t width : {x / 4, x * 4, x / 2, x * 2, max_tuned_items}) add({width, y, z});
    } else {
        for (const auto& [width, height] : {std::pair(x / 4, y * 4),
                                            {x * 4, y / 4},
                                            {x / 2, y * 2},
                                            {x * 2, y / 2},
                                            {x, y / 4},
                                            {x, y / 2},
                                            {x, y * 2}})
            add({width, height, z});
    }
}

}  // namespace

bool is_restricted_at_once(const KernelAnalysis& kernel, const DeviceInfo& device) {
    return device.kind == DeviceKind::gpu && kernel.tuning.is_bound_by_aliasing && freedom_of(kernel, device).restricts;
}

bool SearchSpace::allows(const Variant& variant) const {
    const KernelCode& code = variant.code;
    if (variant == Variant{}) return true;
    if ((code.restricts && !freedom.restricts) || (code.specializes && !freedom.specializes) ||
        code.factor > max_factor || (code.factor > 1 && !(freedom.coarsens && code.restricts)) ||
        (variant.group[0] != 0 && !freedom.regroups))
        return false;
    if (code.unrolls && (!code.restricts || code.factor > 1 || kernel.tuning.short_loops.empty())) return false;
    if (code.factor > 1 && code.factor * kernel.features[StaticFeature::instructions] > max_coarsened_instructions)
        return false;
    const auto sizes = sizes_for(variant, launch);
    const double items = sizes ? std::max(sizes->second.count(), Extent{kernel.signature.required_local}.count()) : 0;
    return sizes && items <= max_tuned_items &&
           (device.kind == DeviceKind::gpu || kernel.signature.private_bytes <= max_private_bytes);
}

Variant SearchSpace::suggested() const {
    const Variant plain{{.restricts = freedom.restricts && is_restricted_at_once(kernel, device)}};
    Group group = group_of(plain, launch);
    if (device.kind == DeviceKind::gpu && kernel.tuning.has_loops && strides(work)) {
        // Such a kernel is bound by its units' caches, so it should have as many of those as it can.
        const auto leaves_units_idle = [&] {
            return launch.global.count() / double(items_of(group)) < device.compute_units;
        };
        while (group[0] > strided_width && group[0] % 2 == 0 && launch.global.sizes[1] % (2 * group[1]) == 0)
            group = {group[0] / 2, group[1] * 2, group[2]};
        while (group[0] > strided_width && group[0] % 2 == 0 && leaves_units_idle()) group[0] /= 2;
        while (items_of(group) > warp_items && group[1] % 2 == 0 &&
               (leaves_units_idle() || items_of(group) > max_tuned_items))
            group[1] /= 2;
        if (const Variant narrow = with_group(plain, group, launch); allows(narrow)) return narrow;
    }
    return allows(plain) ? plain : Variant{};
}

std::vector<Variant> SearchSpace::neighbours_of(const Variant& variant) const {
    std::vector<Variant> found{Variant{}};
    Variant recompiled = variant;
    recompiled.code.restricts = freedom.restricts;
    Variant specialized = recompiled;
    specialized.code.specializes = true;
    if (device.kind == DeviceKind::cpu) {
        // Each trial takes a compile there, so the first makes all the changes that are likely to help.
        add_coarsenings(variant, *this, found);
        add_groups(recompiled, *this, found);
        add_groups(variant, *this, found);
    } else {
        // Few work-items hide memory's latency only if each has many loads under way. The work-groups are tried while
        // such a variant compiles.
        Variant unrolled = freedom.specializes ? specialized : recompiled;
        unrolled.code.unrolls = true;
        if (!fills_gpu(*this)) found.push_back(unrolled);
        if (kernel.tuning.has_loops) found.push_back(specialized);
        add_groups(variant, *this, found);
    }
    found.push_back(recompiled);
    found.push_back(specialized);
    if (device.kind == DeviceKind::gpu) add_coarsenings(variant, *this, found);

    std::vector<Variant> distinct;
    for (const Variant& each : found) {
        if (each != variant && allows(each) && std::ranges::count(distinct, each) == 0) distinct.push_back(each);
    }
    return distinct;
}

}  // namespace pdlb::kernel
