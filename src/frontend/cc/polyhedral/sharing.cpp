#include "frontend/cc/polyhedral/sharing.hpp"

namespace pdlb::cc {
namespace {

/// `reached` goes from an index to the elements that it touches. The array's buffer starts at its first element.
long rows_of_each_index(const AnalyzedNest& nest, std::size_t array, const isl::map& reached, const isl::set& indices) {
    const isl::set reach = *nest.reach_of(array);
    const isl::map rows = reached.apply_range(pick(reach, {0}));
    const isl::map first_row = rows.intersect_params(nest.usual_sizes).project_out_all_params().lexmin();
    const isl::set steps =
        isl::map(isl_context(), "{ [i] -> [i + 1] }").apply_domain(first_row).apply_range(first_row).deltas();
    if (steps.is_empty() || !steps.is_singleton() || !steps.dim_min_val(0).is_pos()) return 0;
    const long count = steps.dim_min_val(0).num_si();

    const isl::pw_aff start = parameter("#index").sub(lowest(indices, 0)).scale(count).add(lowest(reach, 0));
    const isl::map own = box_at({start}, {count}).unbind_params_insert_domain(tuple_of("", {"#index"}));
    // A share starts in the first element's column, so no row may reach further left.
    const isl::set first = reach.lexmin();
    for (unsigned dimension = 1; dimension < rank_of(reach); ++dimension) {
        if (!lowest(reach, dimension).lt_set(lowest(first, dimension)).is_empty()) return 0;
    }
    return rows.is_subset(own) ? count : 0;
}

}  // namespace

std::optional<std::vector<long>> rows_for_sharing(const AnalyzedNest& nest, const Arrangement& arrangement,
                                                  const std::vector<Datum>& arguments) {
    if (arrangement.rank == 0) return std::nullopt;
    const isl::union_map index = picked(arrangement.points, {arrangement.rank - 1});
    std::vector<long> rows;
    for (const Datum& datum : arguments) {
        rows.push_back(0);
        if (datum.kind == Datum::Kind::scratch) return std::nullopt;
        if (datum.kind == Datum::Kind::value) continue;
        const isl::union_map reached =
            nest.accesses_to(datum.index, [](const Effect&) { return true; }).apply_domain(index);
        if (!reached.is_empty())
            rows.back() = rows_of_each_index(nest, datum.index, reached.as_map(), images_of(index));
        if (rows.back() == 0 && !nest.accesses_to(datum.index, is_write).apply_domain(index).is_empty())
            return std::nullopt;
    }
    return rows;
}

}  // namespace pdlb::cc
