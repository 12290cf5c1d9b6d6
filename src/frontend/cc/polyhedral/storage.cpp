#include "frontend/cc/polyhedral/storage.hpp"

#include <algorithm>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/work.hpp"

namespace pdlb::cc {
namespace {

constexpr std::size_t most_private_elements = 256;
constexpr double harmless_scratch_elements = 1e5;

/// Whether all its statements, and those between them, stand directly in the loop that it is private to.
bool is_flat(const AnalyzedNest& nest, const Web& web) {
    const std::vector<std::size_t>& loops = nest.statements[web.statements.front()].loops;
    for (std::size_t member = web.statements.front(); member <= web.statements.back(); ++member) {
        if (nest.statements[member].loops != loops) return false;
    }
    return web.depth == loops.size();
}

/// Each tied web makes one unit of all that lies between its first statement and its last.
Units units_with(const AnalyzedNest& nest, const std::vector<bool>& is_tied) {
    Units units = no_relation();
    for (std::size_t first = 0; first < nest.statements.size();) {
        std::size_t last = first;
        std::size_t depth = nest.statements[first].loops.size();
        for (std::size_t member = first; member <= last; ++member) {
            for (std::size_t web = 0; web < nest.webs.size(); ++web) {
                if (!is_tied[web] || nest.webs[web].statements.front() != member) continue;
                last = std::max(last, nest.webs[web].statements.back());
                depth = std::min(depth, nest.webs[web].depth);
            }
        }
        const std::string name = "U" + nest.statements[first].name;
        for (; first <= last; ++first)
            units = units.unite(pick_first(nest.statements[first].domain, depth).set_range_tuple(name));
    }
    return units;
}

std::optional<Scratch> scratch_for(const AnalyzedNest& nest, const Plan& plan, const Web& web) {
    isl::union_map outer = no_relation();
    for (const std::size_t member : web.statements)
        outer = outer.unite(pick_first(nest.statements[member].domain, web.depth));
    const isl::union_set users = outer.domain();

    isl::union_map same_item = no_relation();
    isl::union_map live_together = outer;  // Within one pass of a loop on the host, if values never outlast that.
    for_each_step(plan.steps, [&](const Step& step, const Names& counters) {
        const isl::union_map values = step.values.intersect_domain(users);
        const isl::union_map alike = for_any(alike_under(values), counters);
        if (step.is_launch()) same_item = same_item.unite(alike);
        if (step.is_launch() || !users.is_subset(alike.domain()) || !web.flows.is_subset(alike)) return;
        live_together = outer.intersect_domain(step.one_pass());
    });
    const Variable& variable = nest.variables[web.variable];
    if (variable.elements <= most_private_elements && web.flows.is_subset(same_item)) return std::nullopt;

    Scratch scratch{.usual_elements = double(std::max<std::size_t>(variable.elements, 1))};
    const isl::set all = images_of(outer);
    const isl::set together = images_of(live_together);
    for (unsigned dimension = 0; dimension < web.depth; ++dimension) {
        if (together.apply(pick(together, {dimension})).is_singleton()) continue;
        scratch.iterators.push_back(nest.loops[nest.statements[web.statements.front()].loops[dimension]].iterator);
        const isl::pw_aff low = lowest(all, dimension);
        const isl::pw_aff extent = highest(all, dimension).sub(low).add(constant(1));
        scratch.lows.push_back(c_text(low));
        scratch.extents.push_back(c_text(extent.union_add(constant(0))));
        scratch.usual_elements *= estimate_count(at_sizes(all.apply(pick(all, {dimension})), nest.usual_sizes));
    }
    return scratch;
}

StoredPlan plan_within_memory(const AnalyzedNest& nest, std::vector<bool> is_tied) {
    double most_elements = harmless_scratch_elements;
    for (std::size_t array = 0; array < nest.arrays.size(); ++array) {
        const std::optional<isl::set> reach = nest.reach_of(array);
        if (reach) most_elements = std::max(most_elements, 2 * estimate_count(at_sizes(*reach, nest.usual_sizes)));
    }
    for (;;) {
        StoredPlan plan{make_plan(nest, units_with(nest, is_tied))};
        bool fits = true;
        for (std::size_t web = 0; web < nest.webs.size(); ++web) {
            const std::optional<Scratch>& scratch = plan.scratch.emplace_back(scratch_for(nest, plan, nest.webs[web]));
            if (!scratch || scratch->usual_elements <= most_elements || is_tied[web]) continue;
            is_tied[web] = true;
            fits = false;
        }
        if (fits) return plan;
    }
}

}  // namespace

StoredPlan plan_with_storage(const AnalyzedNest& nest) {
    std::vector<bool> is_tied;
    bool ties_any = false;
    for (const Web& web : nest.webs) {
        is_tied.push_back(web.depth > 0 && web.statements.size() > 1 && is_flat(nest, web) &&
                          !nest.variables[web.variable].is_term);
        ties_any = ties_any || is_tied.back();
    }
    const StoredPlan plan = plan_within_memory(nest, is_tied);
    return plan.has_parallel_launch() || !ties_any ? plan
                                                   : plan_within_memory(nest, std::vector(is_tied.size(), false));
}

}  // namespace pdlb::cc
