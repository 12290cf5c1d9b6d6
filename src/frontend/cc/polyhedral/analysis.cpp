#include "frontend/cc/polyhedral/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/cc/polyhedral/shapes.hpp"
#include "frontend/cc/polyhedral/windows.hpp"
#include "frontend/cc/polyhedral/work.hpp"

namespace pdlb::cc {
namespace {

/// The pairs of instances, either way round, that reach the same element.
isl::union_map meetings(const isl::union_map& some, const isl::union_map& others) {
    const isl::union_map one_way = some.apply_range(others.coalesce().reverse());
    return one_way.unite(one_way.reverse()).detect_equalities().coalesce();
}

isl::union_map conflicts(const isl::union_map& reads, const isl::union_map& writes) {
    return meetings(writes, reads.unite(writes));
}

/// From the instances inside a loop to the run of it that they are in, and to the pass.
std::pair<isl::union_map, isl::union_map> runs_and_passes(const Nest& nest, std::size_t loop) {
    isl::union_map runs = no_relation();
    isl::union_map passes = no_relation();
    for (const Statement& statement : nest.statements) {
        const auto depth = std::size_t(std::ranges::find(statement.loops, loop) - statement.loops.begin());
        if (depth == statement.loops.size()) continue;
        const isl::set all = isl::set::universe(statement.domain.space());
        runs = runs.unite(pick_first(all, depth));
        passes = passes.unite(pick_first(all, depth + 1));
    }
    return {runs, passes};
}

/// The pairs of instances that are in different passes of one run of an independent loop.
isl::union_map independent_pairs(const Nest& nest) {
    isl::union_map pairs = no_relation();
    for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
        if (!nest.loops[loop].is_independent) continue;
        const auto [runs, passes] = runs_and_passes(nest, loop);
        pairs = pairs.unite(alike_under(runs).subtract(alike_under(passes)));
    }
    return pairs;
}

/// Whether at the usual sizes some pass needs a value of a variable that nothing in the nest can have given it.
bool lacks_a_write(const AnalyzedNest& nest, const Web& web, std::size_t loop) {
    return nest.variables[web.variable].elements == 0 && std::ranges::any_of(web.statements, [&](std::size_t member) {
               const Statement& statement = nest.statements[member];
               const Effect& effect = std::ranges::find(statement.uses, web.variable, &Use::variable)->effect;
               // One that may write it may be reading just what it has written.
               if (!effect.reads || (effect.writes && !effect.is_certain) ||
                   std::ranges::count(statement.loops, loop) == 0)
                   return false;
               const isl::set unserved =
                   statement.domain.subtract(web.flows.range().extract_set(statement.domain.space()));
               return !at_sizes(unserved, nest.usual_sizes).is_empty();
           });
}

/// One variable can stand for a copy in each thread only if what a shared loop's pass writes to it stays in that pass.
void require_own_values_in_passes(const AnalyzedNest& nest) {
    for (const Web& web : nest.webs) {
        const std::string& name = nest.variables[web.variable].own_name;
        for (std::size_t loop = 0; loop < nest.loops.size() && !name.empty(); ++loop) {
            if (!nest.loops[loop].is_shared) continue;
            const isl::union_map passes = runs_and_passes(nest, loop).second;
            if (!web.flows.intersect_domain(passes.domain()).is_subset(alike_under(passes)) ||
                lacks_a_write(nest, web, loop))
                throw Unfit(own_variable_outlasts_pass(name), nest.loops[loop].line);
        }
    }
}

isl::union_map conflicts_in(AnalyzedNest& nest, std::size_t array, const isl::union_map& independent) {
    const auto elements = [&](const AnalyzedNest::Filter& is_wanted) { return nest.elements_in(array, is_wanted); };
    const auto among_plain = [&](bool must_be_certain) {
        const auto counts = [&](const Access& access) {
            return access.atomic == 0 && (access.effect.is_certain || !must_be_certain);
        };
        return conflicts(elements([&](const Access& access) { return counts(access) && access.effect.reads; }),
                         elements([&](const Access& access) { return counts(access) && access.effect.writes; }));
    };
    if (!nest.has_access(array, [](const Access& access) { return access.effect.writes; })) return no_relation();
    isl::union_map found = among_plain(false);
    // A collision that is sure to happen keeps its order, whatever the program says of its loop.
    if (!independent.is_empty()) {
        const isl::union_map all = std::exchange(found, found.subtract(independent).unite(among_plain(true)));
        nest.trusts_openmp = nest.trusts_openmp || (nest.uses_openmp && !all.is_subset(found));
    }
    for (const char sign : std::string_view("+&|^")) {
        const isl::union_map updates = elements([&](const Access& access) { return access.atomic == sign; });
        if (updates.is_empty()) continue;
        found = found.unite(meetings(updates, elements([&](const Access& access) { return access.atomic != sign; })));
    }
    return found;
}

}  // namespace

AnalyzedNest::AnalyzedNest(const Nest& found) : Nest(found) {
    invalid = for_any_iterators(invalid);
    if (always().is_subset(invalid)) throw Unfit("its integer arithmetic wraps round, or a loop never ends");

    std::erase_if(statements, [](const Statement& statement) { return statement.domain.is_empty(); });
    shape_arrays(*this);
    if (!may_stop) privatize_arrays(*this);  // The code that ends the program may read them.
    for (Statement& statement : statements) {
        for (Access& access : statement.accesses) access.effect.is_certain = access.effect.is_certain && !may_stop;
    }
    connect_variables(*this);
    if (statements.empty()) throw Unfit("nothing uses its results");
    webs = find_webs(*this);
    if (drop_unused_passes(*this, webs)) webs = find_webs(*this);
    order = original_order(*this);
    require_bounded_windows(*this);
    usual_sizes = choose_usual_sizes(*this);
    require_own_values_in_passes(*this);

    isl::union_map shared = no_relation();
    for (const Web& web : webs) shared = shared.unite(conflicts(web.reads, web.writes));
    const isl::union_map independent = independent_pairs(*this);
    for (std::size_t array = 0; array < arrays.size(); ++array) {
        const std::optional<isl::set> reach = reach_of(array);
        if (reach && isl_set_is_bounded(reach->get()) != isl_bool_true) {
            throw Unfit(fmt::format("how far it goes in '{}' depends on the data", arrays[array].c_text));
        }
        shared = shared.unite(conflicts_in(*this, array, independent));
    }
    dependences = in_order(shared).coalesce();
}

// Comparing only the loops that two statements share is several times quicker than comparing their times in `order`.
isl::union_map AnalyzedNest::in_order(const isl::union_map& pairs) const {
    isl::union_map ordered = no_relation();
    for (isl::map tied : maps_of(pairs)) {
        const Statement& first = statement_of(isl::set::universe(tied.space().domain()));
        const Statement& second = statement_of(isl::set::universe(tied.space().range()));
        const auto shared = int(std::ranges::mismatch(first.loops, second.loops).in1 - first.loops.begin());
        for (int depth = 0; depth < shared; ++depth) {
            const auto earlier = loops[first.loops[depth]].descends ? isl_map_order_gt : isl_map_order_lt;
            ordered = ordered.unite(isl::manage(earlier(tied.copy(), isl_dim_in, depth, isl_dim_out, depth)));
            tied = isl::manage(isl_map_equate(tied.release(), isl_dim_in, depth, isl_dim_out, depth));
        }
        if (&first < &second) ordered = ordered.unite(tied);
    }
    return ordered;
}

isl::union_map AnalyzedNest::accesses_to(std::size_t array, const std::function<bool(const Effect&)>& is_wanted) const {
    return elements_in(array, [&](const Access& access) { return is_wanted(access.effect); });
}

isl::union_map AnalyzedNest::elements_in(std::size_t array, const Filter& is_wanted) const {
    isl::union_map wanted = no_relation();
    for (const Statement& statement : statements) {
        for (const Access& access : statement.accesses) {
            if (access.array == array && is_wanted(access)) wanted = wanted.unite(access.elements);
        }
    }
    return wanted.coalesce();
}

std::optional<isl::set> AnalyzedNest::reach_of(std::size_t array) const {
    if (const auto known = known_reaches.find(array); known != known_reaches.end()) return known->second;
    const isl::union_map all = elements_in(array, [](const Access& access) { return !access.window; });
    return known_reaches[array] = all.is_empty() ? std::nullopt : std::optional(images_of(all));
}

}  // namespace pdlb::cc
