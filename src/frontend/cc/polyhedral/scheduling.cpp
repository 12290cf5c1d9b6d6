#include "frontend/cc/polyhedral/scheduling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

namespace pdlb::cc {
namespace {

constexpr unsigned long scheduler_operations = 1'500'000;

std::optional<isl::schedule> try_scheduling(const isl::union_set& domain, const isl::union_map& dependences) {
    isl_ctx_reset_operations(isl_context().get());
    isl_ctx_set_max_operations(isl_context().get(), scheduler_operations);
    std::optional<isl::schedule> schedule;
    try {
        schedule = isl::schedule_constraints::on_domain(domain)
                       .set_validity(dependences)
                       .set_coincidence(dependences)
                       .compute_schedule();
    } catch (const isl::exception&) {
        // The program's own loops are still there to be tried.
    }
    isl_ctx_set_max_operations(isl_context().get(), 0);
    return schedule;
}

/// The places in one dimension, given by parameters, at which some dependences all start or all end.
std::vector<isl::set> pivots_in(const isl::union_map& dependences, const isl::map& coordinate) {
    std::vector<isl::set> pivots;
    if (coordinate.range().is_singleton()) return pivots;
    dependences.as_map().foreach_basic_map([&](const isl::basic_map& part) {
        for (const isl::set& end : {isl::map(part).domain(), isl::map(part).range()}) {
            if (end.is_empty()) continue;
            const isl::set pivot = end.apply(coordinate).affine_hull();
            const auto is_same = [&](const isl::set& known) { return known.is_equal(pivot); };
            if (pivot.is_singleton() && always().is_subset(pivot.params()) && std::ranges::none_of(pivots, is_same)) {
                pivots.push_back(pivot);
            }
        }
    });
    return pivots;
}

/// The dependences between different units.
isl::union_map dependences_among(const AnalyzedNest& nest, const Units& units) {
    return nest.dependences.apply_domain(units)
        .apply_range(units)
        .subtract(units.range().universe().identity())
        .coalesce();
}

}  // namespace

std::vector<Units> components_of(const AnalyzedNest& nest, const Units& units) {
    std::set<std::pair<std::string, std::string>> edges;
    const isl::union_map names = units.universe();
    for (const isl::map& pairs : maps_of(nest.dependences)) {
        const isl::union_map possible =
            isl::union_map(isl::map::universe(pairs.space())).apply_domain(names).apply_range(names);
        // Whether some pair is left is slow to find, and matters only for an edge that is new.
        possible.foreach_map([&](const isl::map& edge) {
            const isl::set from = isl::set::universe(edge.space().domain());
            const isl::set to = isl::set::universe(edge.space().range());
            const std::pair ends(name_of(from), name_of(to));
            if (ends.first == ends.second || edges.contains(ends)) return;
            const auto members = [&](const isl::set& unit) {
                return units.intersect_range(isl::union_set(unit)).domain();
            };
            if (!among(pairs, members(from), members(to)).is_empty()) edges.insert(ends);
        });
    }
    const auto follows = [&](const isl::set& later, const isl::set& earlier) {
        return edges.contains({name_of(earlier), name_of(later)});
    };
    // isl starts from the end of the list, so units that are free of each other keep the order of the text.
    isl::set_list nodes(isl_context(), 0);
    for (const isl::set& node : sets_of(units.range())) nodes = nodes.insert(0, isl::set::universe(node.space()));

    std::vector<Units> components;
    nodes.foreach_scc(follows, [&](const isl::set_list& component) {
        isl::union_set members = isl::union_set::empty(isl_context());
        component.foreach ([&](const isl::set& node) { members = members.unite(node); });
        components.push_back(units.intersect_range(members).coalesce());
    });
    return components;
}

std::optional<OuterBand> outer_band_of(const AnalyzedNest& nest, const Units& units) {
    const isl::union_map dependences = dependences_among(nest, units);
    if (dependences.is_empty() && units.range().isa_set()) {
        const isl::set all = isl::set::universe(units.range().as_set().space());
        if (rank_of(all) == 0) return std::nullopt;
        return OuterBand{units.apply_range(pick_first(all, rank_of(all))), true};
    }
    const std::optional<isl::schedule> schedule =
        try_scheduling(units.range().detect_equalities().coalesce(), dependences);
    if (!schedule || !schedule->root().child(0).isa<isl::schedule_node_band>()) return std::nullopt;
    const auto band = schedule->root().child(0).as<isl::schedule_node_band>();

    unsigned parallel = 0;
    while (parallel < band.n_member() && band.member_get_coincident(int(parallel))) ++parallel;
    // The units' own bounds are a projection, whose hidden variables would slow all later work.
    isl::union_map values = isl::union_map::from(band.partial_schedule()).gist_domain(units.range());
    values =
        values.apply_range(pick_first(isl::set::universe(values.range().as_set().space()), std::max(parallel, 1U)));
    const bool is_parallel = dependences.is_subset(alike_under(values));
    if (parallel > 0 && !is_parallel) return std::nullopt;
    return OuterBand{units.apply_range(values).coalesce(), is_parallel};
}

std::optional<isl::union_map> outer_loop_of(const AnalyzedNest& nest, const Units& units) {
    const std::vector<isl::set> parts = sets_of(units.domain());
    const std::vector<std::size_t>& loops = nest.statement_of(parts.front()).loops;
    for (unsigned depth = 0; depth < loops.size(); ++depth) {
        isl::union_map values = no_relation();
        for (const isl::set& part : parts) {
            const std::vector<std::size_t>& own = nest.statement_of(part).loops;
            if (depth >= own.size() || own[depth] != loops[depth]) return std::nullopt;
            values = values.unite(pick(part, {depth}));
        }
        if (images_of(values).is_singleton()) continue;
        if (!is_function(values.apply_domain(units))) return std::nullopt;
        return nest.loops[loops[depth]].descends ? negated(values) : values;
    }
    return std::nullopt;
}

std::optional<Units> cut_at_pivots(const AnalyzedNest& nest, const Units& units) {
    constexpr std::size_t most_pieces = 9;
    std::vector<isl::set> pieces = sets_of(units.range());
    const isl::union_map dependences = dependences_among(nest, units);
    if (pieces.size() != 1 || dependences.is_empty()) return std::nullopt;

    const isl::set whole = pieces.front();
    for (unsigned dimension = 0; dimension < rank_of(whole); ++dimension) {
        const isl::map coordinate = pick(whole, {dimension});
        for (const isl::set& pivot : pivots_in(dependences, coordinate)) {
            const isl::set on = pivot.apply(coordinate.reverse());
            const isl::set before =
                pivot.apply(isl::map(isl_context(), "{ [i] -> [j] : j < i }")).apply(coordinate.reverse());
            for (const isl::set& piece : std::exchange(pieces, {})) {
                for (const isl::set& part :
                     {piece.intersect(before), piece.intersect(on), piece.subtract(before.unite(on))}) {
                    if (!part.is_empty()) pieces.push_back(part.coalesce());
                }
            }
        }
    }
    if (pieces.size() == 1 || pieces.size() > most_pieces) return std::nullopt;
    Units renamed = no_relation();
    for (std::size_t number = 0; number < pieces.size(); ++number) {
        const std::string name = fmt::format("{}_{}", name_of(whole), number);
        renamed = renamed.unite(pick_first(pieces[number], rank_of(whole)).set_range_tuple(name));
    }
    return units.apply_range(renamed);
}

}  // namespace pdlb::cc
