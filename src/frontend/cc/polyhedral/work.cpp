#include "frontend/cc/polyhedral/work.hpp"

#include <fmt/core.h>
#include <isl/constraint.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

constexpr long usual_size = 1000;

/// How far one dimension runs while those before it stay, as a set of differences. Strides are left out, since they
/// make that far slower to find.
isl::set spans_of(const isl::set& domain, unsigned dimension) {
    const isl::set outer = without_strides(domain.apply(pick_first(domain, dimension + 1)));
    const isl::map prefix = pick_first(outer, dimension);
    const isl::set differences = prefix.apply_range(prefix.reverse()).deltas();
    return without_strides(differences.apply(pick(differences, {dimension})));
}

/// The most passes that one dimension makes. With a clamp, as at the edges of a filter, that is the least of several
/// formulas. If there are many, the one that holds at the `usual` sizes stands for all.
isl::pw_aff extent_of(const isl::set& domain, unsigned dimension, const isl::set& usual) {
    constexpr int most_pieces = 4;
    const isl::pw_aff all = highest(spans_of(domain, dimension), 0).add(constant(1)).coalesce();
    isl::pw_aff extent = all;
    if (isl_pw_aff_n_piece(all.get()) <= most_pieces) return extent;
    all.foreach_piece([&](const isl::set& where, const isl::multi_aff& piece) {
        if (!where.intersect(usual).is_empty()) extent = piece.at(0);
    });
    return extent;
}

/// None unless each of its constraints bounds one dimension.
std::optional<double> count_of_box(const isl::set& set) {
    if (set.n_basic_set() != 1 || set.involves_locals() || isl_set_dim(set.get(), isl_dim_param) != 0)
        return std::nullopt;
    const std::unique_ptr<isl_basic_set_list, decltype(&isl_basic_set_list_free)> parts(
        isl_set_get_basic_set_list(set.get()), isl_basic_set_list_free);
    const isl::basic_set box = isl::manage(isl_basic_set_list_get_at(parts.get(), 0));
    const std::unique_ptr<isl_constraint_list, decltype(&isl_constraint_list_free)> constraints(
        isl_basic_set_get_constraint_list(box.get()), isl_constraint_list_free);
    std::vector<std::pair<double, double>> ends(rank_of(set), {-HUGE_VAL, HUGE_VAL});
    for (int at = 0; at < isl_constraint_list_size(constraints.get()); ++at) {
        const std::unique_ptr<isl_constraint, decltype(&isl_constraint_free)> constraint(
            isl_constraint_list_get_at(constraints.get(), at), isl_constraint_free);
        const double offset = isl_val_get_d(isl::manage(isl_constraint_get_constant_val(constraint.get())).get());
        const bool is_equality = isl_constraint_is_equality(constraint.get()) == isl_bool_true;
        bool has_dimension = false;
        for (int dimension = 0; dimension < int(ends.size()); ++dimension) {
            const isl::val factor =
                isl::manage(isl_constraint_get_coefficient_val(constraint.get(), isl_dim_set, dimension));
            if (factor.is_zero()) continue;
            if (std::exchange(has_dimension, true) || !factor.abs().is_one()) return std::nullopt;
            auto& [low, high] = ends[dimension];
            const double end = factor.is_pos() ? -offset : offset;
            if (is_equality || factor.is_pos()) low = std::max(low, end);
            if (is_equality || factor.is_neg()) high = std::min(high, end);
        }
    }
    double count = 1;
    for (const auto& [low, high] : ends) count *= high - low + 1;
    return std::isfinite(count) ? std::optional(count) : std::nullopt;
}

isl::set narrowed(const isl::set& sizes, const isl::set& preferred) {
    const isl::set both = sizes.intersect(preferred).coalesce();
    return both.is_empty() ? sizes : both;
}

/// Many sizes are only the lengths of rows, which no set needs. Each that a set has slows all work with it.
bool appears_in_sets(const Nest& nest, const std::string& size) {
    return std::ranges::any_of(nest.statements, [&](const Statement& statement) {
        return involves(statement.domain, size) || std::ranges::any_of(statement.accesses, [&](const Access& access) {
                   return isl_union_map_find_dim_by_name(access.elements.get(), isl_dim_param, size.c_str()) >= 0;
               });
    });
}

/// From each instance to the one after it in the innermost loop.
isl::map next_in_loop(const Nest& nest, const Statement& statement, const isl::set& sizes) {
    const isl::set domain = at_sizes(statement.domain, sizes);
    const isl::map prefix = pick_first(domain, rank_of(domain) - 1);
    const isl::map later =
        prefix.apply_range(prefix.reverse()).intersect(isl::manage(isl_map_lex_lt(domain.space().release())));
    return nest.loops[statement.loops.back()].descends ? later.lexmin().reverse() : later.lexmin();
}

/// Whether each pass of the innermost loop waits for a result of the pass before.
bool is_chained(const AnalyzedNest& nest, const Statement& statement, const isl::map& next) {
    isl::union_map flows = no_relation();
    for (const Web& web : nest.webs) flows = flows.unite(web.flows.extract_map(next.space()));
    for (const Access& write : statement.accesses) {
        for (const Access& read : statement.accesses) {
            if (write.effect.writes && read.effect.reads && write.array == read.array)
                flows = flows.unite(write.elements.apply_range(read.elements.reverse()));
        }
    }
    const isl::union_map waits = flows.intersect_params(nest.usual_sizes).intersect(next);
    return !waits.is_empty() &&
           estimate_count(at_sizes(waits.domain().as_set(), always())) > estimate_count(next.domain()) / 2;
}

double find_instance_ns(const AnalyzedNest& nest, const Statement& statement) {
    constexpr double far_access_ns = 1.5;
    constexpr double chained_ns = 0.7;
    constexpr double chained_division_ns = 3;

    const Operations& operations = statement.operations;
    double ns = streaming_ns(statement);
    const auto updates = [](const Use& use) { return use.effect.reads && use.effect.writes; };
    if (statement.loops.empty() || (statement.accesses.empty() && std::ranges::none_of(statement.uses, updates)))
        return ns;
    const isl::map next = next_in_loop(nest, statement, nest.usual_sizes);
    if (next.is_empty()) return ns;
    std::set<std::size_t> far_arrays;
    for (const auto& [access, count] : patterns_of(statement)) {
        if (step_of(nest, *access, next) > near_step) far_arrays.insert(access->array);
    }
    ns += far_access_ns * double(far_arrays.size());
    if (!operations.has_floating || !is_chained(nest, statement, next)) return ns;
    return std::max(ns, chained_ns + (operations.divisions > 0 ? chained_division_ns : 0));
}

}  // namespace

isl::set choose_usual_sizes(const Nest& nest) {
    isl::set sizes = always().subtract(nest.invalid);
    const isl::set many = box_at({constant(usual_size / 2)}, {1L << 40});
    std::vector<const Statement*> deepest_first;
    deepest_first.reserve(nest.statements.size());
    for (const Statement& statement : nest.statements) deepest_first.push_back(&statement);
    std::ranges::stable_sort(deepest_first, std::greater(), [](const Statement* each) { return each->loops.size(); });
    for (const Statement* statement : deepest_first) {
        sizes = narrowed(sizes, statement->domain.params());
        for (unsigned dimension = 0; dimension < statement->loops.size(); ++dimension) {
            sizes = narrowed(sizes, spans_of(statement->domain, dimension).intersect(many).params());
        }
    }
    for (const Sizes::Size& size : nest.sizes.all()) {
        if (!appears_in_sets(nest, size.name)) sizes = without(sizes, size.name);
    }
    for (const Sizes::Size& size : nest.sizes.all()) {
        if (!appears_in_sets(nest, size.name)) continue;
        const isl::set values = sizes.unbind_params(tuple_of("", {size.name})).project_out_all_params();
        const isl::set above = values.intersect(box_at({constant(usual_size)}, {1L << 50}));
        const isl::val value = above.is_empty() ? values.dim_max_val(0) : above.dim_min_val(0);
        sizes = sizes.intersect(parameter(size.name).eq_set(constant(value.num_si())));
    }
    return sizes.detect_equalities().coalesce();
}

isl::set at_sizes(const isl::set& set, const isl::set& sizes) {
    return set.intersect_params(sizes).project_out_all_params().coalesce();
}

long middle_of(const isl::set& set, unsigned dimension) {
    const long middle =
        std::midpoint(set.dim_min_val(int(dimension)).num_si(), set.dim_max_val(int(dimension)).num_si());
    const isl::val bound(isl_context(), middle);
    return isl::manage(isl_set_lower_bound_val(set.copy(), isl_dim_set, dimension, bound.copy()))
        .dim_min_val(int(dimension))
        .num_si();
}

double estimate_count(isl::set set) {
    if (set.is_empty()) return 0;
    if (const std::optional<double> count = count_of_box(set)) return *count;
    double count = 1;
    for (unsigned dimension = 0; dimension < rank_of(set); ++dimension) {
        const isl::set values = set.apply(pick(set, {dimension}));
        const long passes = values.dim_max_val(0).sub(values.dim_min_val(0)).num_si() / stride_of(values, 0) + 1;
        count *= double(passes);
        const isl::val middle(isl_context(), middle_of(values, 0));
        set = isl::manage(isl_set_fix_val(set.release(), isl_dim_set, dimension, middle.copy()));
    }
    return count;
}

std::vector<std::pair<const Access*, int>> patterns_of(const Statement& statement) {
    const auto is_shifted = [](const Index& one, const Index& other) {
        const Index difference = one.plus(other.times(-1));
        return difference.terms().size() == 1 && is_piecewise_constant(difference.terms().at({}));
    };
    std::vector<std::pair<const Access*, int>> patterns;
    for (const Access& access : statement.accesses) {
        const auto known = std::ranges::find_if(patterns, [&](const auto& pattern) {
            const Access& first = *pattern.first;
            return first.array == access.array && first.is_linear == access.is_linear &&
                   std::ranges::equal(first.subscripts, access.subscripts, is_shifted);
        });
        if (known != patterns.end()) {
            ++known->second;
        } else {
            patterns.emplace_back(&access, 1);
        }
    }
    return patterns;
}

double step_of(const AnalyzedNest& nest, const Access& access, const isl::map& next) {
    if (access.window) return access.is_linear ? 1 : usual_size;
    const isl::union_map first = access.elements.intersect_params(nest.usual_sizes).project_out_all_params().lexmin();
    const isl::union_map moves = isl::union_map(next).apply_domain(first).apply_range(first);
    if (moves.is_empty()) return 0;
    const isl::multi_val move = at_sizes(moves.as_map().deltas(), always()).sample_point().multi_val();
    const Names& extents = nest.arrays[access.array].extents;
    double step = 0;
    for (unsigned dimension = 0; dimension < move.size(); ++dimension) {
        const double extent = dimension == 0 ? 0 : std::strtod(extents[dimension - 1].c_str(), nullptr);
        step = step * (extent > 0 ? extent : usual_size) + double(move.at(int(dimension)).num_si());
    }
    return std::abs(step);
}

// The rates are those of a fast core, since a loop that is thought slower than it is would be moved in vain.
double streaming_ns(const Statement& statement) {
    constexpr double simple_ns = 0.06;
    constexpr double division_ns = 0.6;
    constexpr double function_ns = 5;
    const Operations& operations = statement.operations;
    return simple_ns * (1 + operations.simple + double(statement.accesses.size())) +
           division_ns * operations.divisions + function_ns * operations.functions;
}

double instance_ns(const AnalyzedNest& nest, const Statement& statement) {
    const auto [known, is_new] = nest.known_instance_ns.emplace(statement.name, 0);
    if (is_new) known->second = find_instance_ns(nest, statement);
    return known->second;
}

std::string sequential_ns(const AnalyzedNest& nest) {
    std::map<Index::Product, double> terms;  // What each product of extents is multiplied by.
    for (const Statement& statement : nest.statements) {
        const isl::set usual = statement.domain.params().intersect(nest.usual_sizes);
        if (usual.is_empty()) continue;
        Index::Product extents;
        double ns = instance_ns(nest, statement) * estimate_count(at_sizes(statement.domain, usual));
        for (unsigned dimension = 0; dimension < statement.loops.size(); ++dimension) {
            const isl::pw_aff extent = extent_of(statement.domain, dimension, usual);
            if (constant_value(extent)) continue;
            extents.insert(grouped(c_text(extent, extent.domain())));
            ns /= double(isl::manage(isl_pw_aff_max_val(extent.intersect_params(usual).release())).num_si());
        }
        terms[extents] += ns;
    }
    Names parts;
    for (const auto& [extents, ns] : terms) {
        const auto covers = [&extents = extents, ns = ns](const auto& other) {
            return other.first != extents && std::ranges::includes(other.first, extents) && ns < 4 * other.second;
        };
        if (std::ranges::any_of(terms, covers)) continue;
        parts.push_back(fmt::format("{:.2e}", ns) + (extents.empty() ? "" : " * " + text_of(extents)));
    }
    return parts.empty() ? "0.0" : join(parts, " + ");
}

}  // namespace pdlb::cc
