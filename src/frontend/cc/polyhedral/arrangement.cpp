#include "frontend/cc/polyhedral/arrangement.hpp"

#include <algorithm>
#include <numeric>

#include "frontend/cc/polyhedral/work.hpp"

namespace pdlb::cc {
namespace {

std::set<std::size_t> find_serial_loops(const AnalyzedNest& nest, const isl::union_map& points) {
    std::map<std::size_t, isl::union_map> iterator_by_place;  // By loop: from a point and the outer iterators.
    for (const isl::set& part : sets_of(points.domain())) {
        const std::vector<std::size_t>& loops = nest.statement_of(part).loops;
        for (unsigned depth = 0; depth < loops.size(); ++depth) {
            const isl::union_map iterator =
                isl::union_map(pick(part, {depth})).apply_domain(joined(points, pick_first(part, depth)));
            isl::union_map& all = iterator_by_place.emplace(loops[depth], no_relation()).first->second;
            all = all.unite(iterator);
        }
    }
    std::set<std::size_t> serial;
    for (const auto& [loop, iterator] : iterator_by_place) {
        if (!is_function(iterator)) serial.insert(loop);
    }
    return serial;
}

/// From each instance to its neighbour along one dimension of the points, at the same pass of the serial loops.
isl::map next_along(const isl::map& coordinates, unsigned dimension) {
    const isl::set all = coordinates.range();
    std::vector<unsigned> others(rank_of(all));
    std::iota(others.begin(), others.end(), 0U);
    others.erase(others.begin() + dimension);
    const isl::map line = pick(all, others);
    const isl::map further =
        line.apply_range(line.reverse()).intersect(isl::manage(isl_map_lex_lt(all.space().release())));
    return coordinates.apply_range(further.lexmin()).apply_range(coordinates.reverse());
}

/// By dimension, the part of all accesses that would jump from one point to the next.
std::vector<double> far_shares(const AnalyzedNest& nest, const isl::union_map& points, const isl::set& sizes) {
    const std::set<std::size_t> serial = find_serial_loops(nest, points);
    std::vector<double> far(rank_of(images_of(points)));
    double all = 1;
    for (const isl::set& part : sets_of(points.domain().intersect_params(sizes))) {
        const Statement& statement = nest.statement_of(part);
        const auto patterns = patterns_of(statement);
        if (patterns.empty()) continue;
        std::vector<unsigned> passes;
        for (unsigned depth = 0; depth < statement.loops.size(); ++depth) {
            if (serial.contains(statement.loops[depth])) passes.push_back(depth);
        }
        const isl::map coordinates = joined(points, pick(part, passes)).as_map().project_out_all_params();
        const double count = estimate_count(coordinates.domain());
        all += count * double(statement.accesses.size());
        for (unsigned dimension = 0; dimension < far.size(); ++dimension) {
            const isl::map next = next_along(coordinates, dimension);
            for (const auto& [access, alike] : patterns)
                far[dimension] += step_of(nest, *access, next) > near_step ? count * alike : 0;
        }
    }
    for (double& share : far) share /= all;
    return far;
}

/// The usual sizes, with each counter in the middle of its range.
isl::set usual_place(const AnalyzedNest& nest, const isl::set& where) {
    isl::set place = where.intersect(nest.usual_sizes);
    for (int depth = 0; !place.is_empty(); ++depth) {
        const std::string counter = counter_at(depth);
        if (!involves(where, counter)) break;
        const long middle = middle_of(at_sizes(place.unbind_params(tuple_of("", {counter})), always()), 0);
        place = place.intersect(parameter(counter).eq_set(constant(middle)));
    }
    return place;
}

/// A loop with a step would otherwise leave most work-items idle.
isl::union_map without_gaps(const isl::union_map& items) {
    const isl::set all = images_of(items);
    if (!all.involves_locals()) return items;
    isl::multi_aff dense = isl::multi_aff::identity_on_domain(all.space());
    for (unsigned dimension = 0; dimension < rank_of(all); ++dimension) {
        const int at = int(dimension);
        dense = dense.set_at(at, dense.at(at).scale_down(stride_of(all, dimension)).floor());
    }
    const isl::map packing = dense.as_map().intersect_domain(all);
    return packing.is_injective() ? items.apply_range(packing).detect_equalities().coalesce() : items;
}

}  // namespace

Arrangement::Arrangement(const AnalyzedNest& nest, const Step& launch) {
    constexpr double wide_enough = 16;
    const isl::union_map items = without_gaps(launch.values);
    const isl::set all = images_of(items);
    const isl::set place = usual_place(nest, all.params());
    const isl::set usual = at_sizes(all, place);
    const std::vector<double> far = far_shares(nest, items, place);

    std::vector<unsigned> order(far.size());
    std::iota(order.rbegin(), order.rend(), 0U);
    std::ranges::stable_sort(order, {}, [&](unsigned dimension) {
        return std::pair(estimate_count(usual.apply(pick(usual, {dimension}))) < wide_enough, far[dimension]);
    });
    order.resize(std::min<std::size_t>(order.size(), 3));
    if (order.size() == 3 && order[1] < order[2]) std::swap(order[1], order[2]);  // The outermost is the one to split.

    points = picked(items, order).coalesce();
    rank = unsigned(order.size());
    serial_loops = find_serial_loops(nest, points);
    has_far_steps = rank > 0 && far[order[0]] > 0.05;
    is_heavy = std::ranges::any_of(sets_of(points.domain()), [&](const isl::set& part) {
        const Operations& operations = nest.statement_of(part).operations;
        return operations.functions > 0 || operations.simple > 100;
    });
}

// On a CPU the tile's loops are innermost. Adjacent points then vectorise, each serial pass reuses what the tile has in
// the cache, and several sums advance at once where one would wait for its last addition.
std::vector<long> Arrangement::tile_on(DeviceKind kind) const {
    std::vector<long> tile(rank, 1);
    if (kind == DeviceKind::gpu || rank == 0) return tile;
    std::pair<long, long> sizes = has_far_steps ? std::pair(32, 32) : std::pair(is_heavy ? 64 : 1024, 1);
    if (!serial_loops.empty()) sizes = has_far_steps ? std::pair(4, 4) : std::pair(rank == 1 ? 64 : 128, 8);
    tile[0] = sizes.first;
    if (rank > 1) tile[1] = sizes.second;
    return tile;
}

std::vector<long> Arrangement::work_group_on(DeviceKind kind) const {
    std::vector<long> group(std::max(rank, 1U), 1);
    if (kind == DeviceKind::cpu || rank == 0) return group;
    // Long work-items are often few, and small groups then spread them over more of the device.
    group[0] = rank > 1 || !serial_loops.empty() ? 32 : 128;
    if (rank > 1) group[1] = 8;
    return group;
}

}  // namespace pdlb::cc
