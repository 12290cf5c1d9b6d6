#include "frontend/cc/polyhedral/sets.hpp"

#include <isl/options.h>

#include <algorithm>
#include <numeric>

#include "frontend/cc/polyhedral/integer_pool.hpp"

namespace pdlb::cc {

isl::ctx isl_context() {
    static isl_ctx* const context = [] {
        pool_small_integers();
        isl_ctx* made = isl_ctx_alloc();
        isl_options_set_on_error(made, ISL_ON_ERROR_CONTINUE);  // isl::manage then throws.
        isl_options_set_schedule_outer_coincidence(made, 1);
        isl_options_set_schedule_maximize_coincidence(made, 1);
        isl_options_set_schedule_max_coefficient(made, 8);
        isl_options_set_ast_build_detect_min_max(made, 1);
        return made;
    }();
    return context;
}

isl::set always() {
    return isl::set::universe(isl::space::unit(isl_context()));
}

isl::set never() {
    return isl::set::empty(isl::space::unit(isl_context()));
}

isl::pw_aff constant(long value) {
    return always().pw_aff_on_domain(value);
}

namespace {

isl::id id_of(const std::string& name) {
    return isl::manage(isl_id_alloc(isl_context().get(), name.c_str(), nullptr));
}

}  // namespace

isl::pw_aff parameter(const std::string& name) {
    return isl::manage(isl_pw_aff_param_on_domain_id(always().release(), id_of(name).release()));
}

bool is_piecewise_constant(const isl::pw_aff& value) {
    return isl_pw_aff_is_cst(value.get()) == isl_bool_true;
}

std::optional<long> constant_value(const isl::pw_aff& value) {
    if (!is_piecewise_constant(value) || value.n_piece() != 1) return std::nullopt;
    return isl::manage(isl_pw_aff_max_val(value.copy())).num_si();
}

bool involves(const isl::pw_aff& value, const std::string& name) {
    return isl_pw_aff_involves_param_id(value.get(), id_of(name).get()) == isl_bool_true;
}

bool involves(const isl::set& set, const std::string& name) {
    const int position = isl_set_find_dim_by_name(set.get(), isl_dim_param, name.c_str());
    return position >= 0 && isl_set_involves_dims(set.get(), isl_dim_param, position, 1) == isl_bool_true;
}

isl::set without(isl::set set, const std::string& name) {
    return isl::manage(isl_set_project_out_param_id(set.release(), id_of(name).release()));
}

isl::set compacted(const isl::set& set) {
    return isl::manage(isl_set_drop_unused_params(set.coalesce().release()));
}

isl::map compacted(const isl::map& map) {
    return isl::manage(isl_map_drop_unused_params(map.coalesce().release()));
}

isl::multi_id tuple_of(const std::string& name, const Names& parameters) {
    isl::id_list ids(isl_context(), int(parameters.size()));
    for (const std::string& each : parameters) ids = ids.add(id_of(each));
    const isl::space unit = isl::space::unit(isl_context());
    const auto rank = unsigned(parameters.size());
    return isl::multi_id(name.empty() ? unit.add_unnamed_tuple(rank) : unit.add_named_tuple(id_of(name), rank), ids);
}

isl::set box_at(const std::vector<isl::pw_aff>& origins, const std::vector<long>& sizes) {
    isl::set box = always();
    Names names;
    for (std::size_t dimension = 0; dimension < origins.size(); ++dimension) {
        const isl::pw_aff offset =
            parameter(names.emplace_back("#" + std::to_string(dimension))).sub(origins[dimension]);
        box = box.intersect(offset.ge_set(constant(0))).intersect(offset.lt_set(constant(sizes[dimension])));
    }
    return box.unbind_params(tuple_of("", names));
}

isl::union_map no_relation() {
    return isl::union_map::empty(isl_context());
}

std::vector<isl::set> sets_of(const isl::union_set& sets) {
    std::vector<isl::set> found;
    sets.foreach_set([&](const isl::set& set) {
        if (!set.is_empty()) found.push_back(set);
    });
    std::ranges::sort(found, {}, name_of);  // isl's own order follows addresses.
    return found;
}

std::vector<isl::map> maps_of(const isl::union_map& maps) {
    std::vector<isl::map> found;
    maps.foreach_map([&](const isl::map& map) {
        if (!map.is_empty()) found.push_back(map);
    });
    return found;
}

std::string name_of(const isl::set& set) {
    const char* name = isl_set_get_tuple_name(set.get());
    return name != nullptr ? name : "";
}

unsigned rank_of(const isl::set& set) {
    return set.tuple_dim();
}

isl::map pick(const isl::set& set, const std::vector<unsigned>& dimensions) {
    isl::map result = isl::manage(isl_map_from_domain(set.copy()));
    result = isl::manage(isl_map_add_dims(result.release(), isl_dim_out, unsigned(dimensions.size())));
    for (std::size_t position = 0; position < dimensions.size(); ++position) {
        result = isl::manage(
            isl_map_equate(result.release(), isl_dim_in, int(dimensions[position]), isl_dim_out, int(position)));
    }
    return result;
}

isl::map pick_first(const isl::set& set, std::size_t count) {
    std::vector<unsigned> dimensions(count);
    std::iota(dimensions.begin(), dimensions.end(), 0U);
    return pick(set, dimensions);
}

isl::union_map picked(const isl::union_map& map, const std::vector<unsigned>& dimensions) {
    return map.apply_range(pick(map.universe().range().as_set(), dimensions));
}

isl::pw_aff lowest(const isl::set& set, unsigned dimension) {
    return isl::manage(isl_set_dim_min(set.copy(), int(dimension))).coalesce();
}

isl::pw_aff highest(const isl::set& set, unsigned dimension) {
    return isl::manage(isl_set_dim_max(set.copy(), int(dimension))).coalesce();
}

isl::set without_strides(const isl::set& set) {
    return isl::manage(isl_set_remove_divs(set.copy())).coalesce();
}

long stride_of(const isl::set& set, unsigned dimension) {
    return std::max(1L, set.stride(int(dimension)).num_si());
}

isl::set where_any(const isl::union_set& sets) {
    return isl::manage(isl_union_set_params(sets.copy())).coalesce();
}

isl::set images_of(const isl::union_map& map) {
    return map.range().as_set().coalesce();
}

isl::union_map negated(const isl::union_map& map) {
    return map.apply_range(isl::union_map(isl_context(), "{ [i] -> [-i] }"));
}

bool is_function(const isl::union_map& map) {
    return alike_under(map.reverse()).intersect(isl::union_map(isl_context(), "{ [i] -> [j] : i < j }")).is_empty();
}

isl::union_map alike_under(const isl::union_map& map) {
    return map.apply_range(map.reverse());
}

isl::union_map joined(const isl::union_map& left, const isl::union_map& right) {
    return isl::manage(isl_union_map_flat_range_product(left.copy(), right.copy()));
}

isl::union_map among(const isl::union_map& relation, const isl::union_set& from, const isl::union_set& to) {
    return relation.intersect_domain(from).intersect_range(to);
}

isl::union_map for_any(isl::union_map relation, const Names& parameters) {
    for (const std::string& name : parameters) {
        const int position = isl_union_map_find_dim_by_name(relation.get(), isl_dim_param, name.c_str());
        if (position >= 0)
            relation = isl::manage(isl_union_map_project_out(relation.release(), isl_dim_param, position, 1));
    }
    return relation.coalesce();
}

}  // namespace pdlb::cc
