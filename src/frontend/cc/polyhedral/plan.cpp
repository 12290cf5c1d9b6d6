#include "frontend/cc/polyhedral/plan.hpp"

#include <algorithm>
#include <numeric>

#include "frontend/cc/polyhedral/work.hpp"

namespace pdlb::cc {
namespace {

constexpr double launch_ns = 5000;
/// A GPU, and one of its work-items, against one core.
constexpr double device_speed = 200;
constexpr double item_speed = 0.03;
/// With fewer work-items, a loop on the host may uncover more.
constexpr double enough_items = 256;
constexpr long least_extent = 4;

class Planner {
public:
    explicit Planner(const AnalyzedNest& nest) : nest_(nest) {}

    struct Place {
        isl::set sizes;         // The usual ones, and each counter in the middle of its loop.
        std::size_t depth = 0;  // In loops on the host.
        bool may_cut = true;
    };

    Plan plan_all(const Units& units, const Place& place) {
        Plan plan;
        for (const Units& component : components_of(nest_, units)) {
            const Plan part = plan_component(component, place);
            plan.cost_ns += part.cost_ns;
            for (const Step& step : part.steps) plan.cost_ns -= add_or_fuse(plan.steps, step) ? launch_ns : 0;
        }
        return plan;
    }

private:
    static double items_of(const isl::union_map& items, const Place& place) {
        return estimate_count(at_sizes(images_of(items), place.sizes));
    }

    Plan launch(const isl::union_map& items, const Place& place) const {
        double ns = 0;
        for (const isl::set& part : sets_of(items.domain())) {
            ns += instance_ns(nest_, nest_.statement_of(part)) * estimate_count(at_sizes(part, place.sizes));
        }
        return {{{items}}, launch_ns + ns / std::clamp(item_speed * items_of(items, place), item_speed, device_speed)};
    }

    Plan loop(const Units& units, const isl::union_map& values, const Place& place, bool is_wavefront) {
        Step step{values, counter_at(place.depth), {}, is_wavefront};
        const isl::set passes = at_sizes(images_of(values), place.sizes);
        const long middle = passes.is_empty() ? 0 : middle_of(passes, 0);
        const isl::set sizes = place.sizes.intersect(parameter(step.counter).eq_set(constant(middle)));
        const Plan body =
            plan_all(units.intersect_domain(step.one_pass()).coalesce(), {sizes, place.depth + 1, place.may_cut});
        step.body = body.steps;
        return {{step}, body.cost_ns * std::max(1.0, estimate_count(passes))};
    }

    /// Dimensions too short to be worth work-items become loops inside them.
    isl::union_map without_short_dimensions(const isl::union_map& items) const {
        const isl::set all = images_of(items);
        std::vector<unsigned> kept;
        for (unsigned dimension = 0; dimension < rank_of(all); ++dimension) {
            std::vector<unsigned> with_it = kept;
            with_it.push_back(dimension);
            const isl::set points = all.apply(pick(all, with_it)).intersect_params(nest_.usual_sizes);
            const isl::map others = pick_first(points, kept.size());
            const isl::set spans = at_sizes(others.apply_range(others.reverse()).deltas(), always());
            if (!spans.is_empty() && spans.dim_max_val(int(kept.size())).ge(least_extent - 1)) kept = with_it;
        }
        return picked(items, kept);
    }

    /// A launch over rows whose elements wait only for a pivot, as in Floyd-Warshall, does better as a few over all.
    /// Each step of a row's work-item would wait for memory.
    Plan widened(const Plan& rows, const Units& units, const Place& place) {
        constexpr double wait_for_memory = 4;
        const Step& step = rows.steps.front();
        if (!place.may_cut || step.rank() != 1 || !units.range().isa_set() || rank_of(units.range().as_set()) < 2)
            return rows;
        const std::optional<Units> pieces = cut_at_pivots(nest_, units);
        if (!pieces) return rows;
        const Plan cut = plan_all(*pieces, {place.sizes, place.depth, false});
        const bool is_wider = std::ranges::all_of(cut.steps, &Step::is_launch) &&
                              std::ranges::any_of(cut.steps, [](const Step& each) { return each.rank() > 1; });
        return is_wider && cut.cost_ns < wait_for_memory * rows.cost_ns ? cut : rows;
    }

    /// None unless the program's own outer loop is sequential, has many units, and makes several launches in each pass,
    /// one of them over a plane.
    std::optional<Plan> plan_as_time_loop(const Units& units, const Place& place) {
        constexpr std::size_t many_units = 6;
        if (place.depth > 0 || sets_of(units.range()).size() < many_units) return std::nullopt;
        const std::optional<isl::union_map> passes = outer_loop_of(nest_, units);
        if (!passes || among(nest_.dependences, units.domain(), units.domain()).is_subset(alike_under(*passes)))
            return std::nullopt;
        Plan plan = loop(units, *passes, place, false);
        const std::vector<Step>& body = plan.steps.front().body;
        const bool is_wide = body.size() > 1 && std::ranges::all_of(body, &Step::is_launch) &&
                             std::ranges::any_of(body, [](const Step& step) { return step.rank() > 1; });
        return is_wide ? std::optional(std::move(plan)) : std::nullopt;
    }

    Plan plan_component(const Units& units, const Place& place) {
        Plan best = launch(isl::union_map::from_domain(units.domain()), place);
        if (images_of(best.steps[0].values).intersect_params(nest_.usual_sizes).is_empty()) return best;
        const auto consider = [&](const Plan& other) {
            if (!other.has_parallel_launch()) return;
            // The first to be tried is the simpler, so a later one must be clearly better.
            if (other.cost_ns < 0.8 * best.cost_ns || (place.depth == 0 && !best.has_parallel_launch())) best = other;
        };
        // Over a long time loop, isl's scheduler takes a file's whole time, and could spare only the launches.
        if (const std::optional<Plan> passes = plan_as_time_loop(units, place);
            passes && passes->cost_ns < best.cost_ns)
            return *passes;
        const std::optional<OuterBand> band = outer_band_of(nest_, units);
        if (band && band->is_parallel) {
            const isl::union_map items = without_short_dimensions(band->values);
            if (rank_of(images_of(items)) > 0) best = launch(items, place);
            if (items_of(items, place) >= enough_items) return widened(best, units, place);
        }
        if (const std::optional<Units> pieces = place.may_cut ? cut_at_pivots(nest_, units) : std::nullopt) {
            consider(plan_all(*pieces, {place.sizes, place.depth, false}));
        }
        if (place.depth == most_nested_loops) return best;
        const std::optional<isl::union_map> own_loop = outer_loop_of(nest_, units);
        if (own_loop) consider(loop(units, *own_loop, place, false));
        if (band && !band->is_parallel && !(own_loop && alike_under(*own_loop).is_equal(alike_under(band->values)))) {
            consider(loop(units, band->values, place, true));
        }
        return best;
    }

    isl::union_map between(const Step& earlier, const Step& later) const {
        return among(nest_.dependences, earlier.values.domain(), later.values.domain());
    }

    /// One launch for both, if each work-item of the later needs only one of the earlier.
    std::optional<Step> fused(const Step& earlier, const Step& later) const {
        if (!earlier.is_launch() || !later.is_launch() || earlier.rank() != later.rank()) return std::nullopt;
        const isl::union_map dependences = between(earlier, later);
        if (dependences.is_empty() && later.rank() > 0) return std::nullopt;
        std::vector<unsigned> order(later.rank());
        std::iota(order.begin(), order.end(), 0U);
        do {
            const isl::union_map turned = picked(later.values, order);
            if (dependences.is_subset(earlier.values.apply_range(turned.reverse())))
                return Step{earlier.values.unite(turned)};
        } while (std::ranges::next_permutation(order).found);
        return std::nullopt;
    }

    /// True if it became part of a launch that was there.
    bool add_or_fuse(std::vector<Step>& steps, const Step& step) const {
        bool can_rise = true;
        for (std::size_t position = steps.size(); position-- > 0;) {
            const auto earlier = steps.begin() + long(position);
            const auto is_free = [&](const Step& passed) { return between(*earlier, passed).is_empty(); };
            const std::optional<Step> both = fused(*earlier, step);
            if (both && can_rise) {
                *earlier = *both;
                return true;
            }
            if (both && std::all_of(earlier + 1, steps.end(), is_free)) {
                steps.erase(earlier);
                steps.push_back(*both);
                return true;
            }
            can_rise = can_rise && between(*earlier, step).is_empty();
        }
        steps.push_back(step);
        return false;
    }

    const AnalyzedNest& nest_;
};

/// An independent check of the finished plan. `open` has the dependences that no loop round these steps has kept.
void check_order(const std::vector<Step>& steps, const isl::union_set& instances, const isl::union_map& open) {
    isl::union_set left = instances;
    for (const Step& step : steps) {
        const isl::union_set own = step.values.domain();
        const isl::union_map inside = among(open, own, own);
        bool is_right = own.is_subset(left) && step.values.is_single_valued();
        left = left.subtract(own);
        is_right = is_right && among(open, left, own).is_empty();
        if (step.is_launch()) {
            is_right = is_right && inside.is_subset(alike_under(step.values));
        } else {
            const isl::union_map backwards(isl_context(), "{ [i] -> [j] : j < i }");
            is_right =
                is_right && inside.apply_domain(step.values).apply_range(step.values).intersect(backwards).is_empty();
            const isl::union_set one_pass = step.one_pass();
            check_order(step.body, one_pass, among(inside, one_pass, one_pass));
        }
        if (!is_right) throw std::logic_error("a plan breaks a dependence");
    }
    if (!left.is_empty()) throw std::logic_error("a plan leaves out some work");
}

}  // namespace

void for_each_step(const std::vector<Step>& steps, const std::function<void(const Step&, const Names&)>& visit,
                   const Names& counters) {
    for (const Step& step : steps) {
        visit(step, counters);
        Names inner = counters;
        inner.push_back(step.counter);
        for_each_step(step.body, visit, inner);
    }
}

bool Plan::has_parallel_launch() const {
    bool found = false;
    for_each_step(steps,
                  [&](const Step& step, const Names&) { found = found || (step.is_launch() && step.rank() > 0); });
    return found;
}

Plan make_plan(const AnalyzedNest& nest, const Units& units) {
    Plan plan = Planner(nest).plan_all(units, {nest.usual_sizes});
    check_order(plan.steps, nest.order.domain(), nest.dependences);
    return plan;
}

}  // namespace pdlb::cc
