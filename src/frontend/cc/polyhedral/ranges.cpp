#include "frontend/cc/polyhedral/ranges.hpp"

#include <fmt/core.h>

#include <climits>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// `member` takes the place of the last coordinate in an array of mixed structs, which are copied whole.
std::string position_text(const isl::set& point, const Array& array, long member) {
    Names coordinates;
    for (unsigned dimension = 0; dimension < rank_of(point); ++dimension)
        coordinates.push_back(c_text(lowest(point, dimension)));
    if (array.mixed_units > 0) coordinates.back() = std::to_string(member);
    return flat_position(coordinates, array.extents);
}

bool is_sure_write(const Effect& effect) {
    return effect.writes && effect.is_certain;
}

/// The number of elements, where they fill a box and are all certain to be written. Elsewhere zero.
std::string filled_count(const AnalyzedNest& nest, std::size_t array, const isl::set& reach) {
    const isl::union_map writes = nest.accesses_to(array, is_sure_write);
    if (writes.is_empty() || !isl::union_set(reach).is_subset(writes.range())) return "0";
    isl::set box = isl::set::universe(reach.space());
    Names extents;
    for (unsigned dimension = 0; dimension < rank_of(reach); ++dimension) {
        const isl::map coordinate = pick(isl::set::universe(reach.space()), {dimension});
        const isl::set values = reach.apply(coordinate);
        const isl::set between = values.apply(isl::map(isl_context(), "{ [i] -> [j] : j >= i }"))
                                     .intersect(values.apply(isl::map(isl_context(), "{ [i] -> [j] : j <= i }")));
        box = box.intersect(between.apply(coordinate.reverse()));
        extents.push_back(fmt::format("(high{0} - low{0} + 1)", dimension));
    }
    return box.is_subset(images_of(writes)) ? join(extents, " * ") : "0";
}

bool reads_earlier_contents(const AnalyzedNest& nest, std::size_t array) {
    const isl::union_map reads = nest.accesses_to(array, &Effect::reads);
    return !reads.is_empty() && !isl::union_access_info(reads)
                                     .set_must_source(nest.accesses_to(array, is_sure_write))
                                     .set_schedule_map(nest.order)
                                     .compute_flow()
                                     .may_no_source()
                                     .is_empty();
}

std::string table_lines(const isl::set& reach, const std::string& range) {
    const isl::pw_aff first_column = lowest(reach, 1);
    return fmt::format("{0}.first = {1};\n{0}.last = {2};\n{0}.column = {3};\n{0}.row = {4};\n", range,
                       c_text(lowest(reach, 0)), c_text(highest(reach, 0)), c_text(first_column),
                       c_text(highest(reach, 1).sub(first_column).add(constant(1))));
}

std::string column_lines(const isl::set& reach) {
    const isl::set row = box_at({parameter("row")}, {1}).apply(pick(reach, {0}).reverse());
    return block_of(
        fmt::format("if ({})", c_text(row.params().coalesce())),
        fmt::format("columns->first = {};\ncolumns->last = {};\n", c_text(lowest(row, 1)), c_text(highest(row, 1))));
}

/// Lines that widen `first`, `last` and each dimension's `low` and `high` to take in a set. One formula for the ends of
/// a union has many cases, which are slow to find and to print, so the program takes one part at a time.
std::string widening_lines(const isl::set& part, const Array& array) {
    const auto widen = [](const std::string& low, const std::string& high, const std::string& least,
                          const std::string& most) {
        return fmt::format("{0} = pdlb_min({0}, {2});\n{1} = pdlb_max({1}, {3});\n", low, high, least, most);
    };
    std::string lines = widen("first", "last", position_text(part.lexmin(), array, 0),
                              position_text(part.lexmax(), array, array.mixed_units - 1));
    for (unsigned dimension = 0; dimension < rank_of(part); ++dimension) {
        lines += widen(fmt::format("low{}", dimension), fmt::format("high{}", dimension),
                       c_text(lowest(part, dimension)), c_text(highest(part, dimension)));
    }
    return block_of(fmt::format("if ({})", c_text(part.params().coalesce())), lines);
}

std::string block_lines(const AnalyzedNest& nest, std::size_t index, const isl::set& reach, const std::string& range) {
    const Array& array = nest.arrays[index];
    std::string start = fmt::format("long first = {0}, last = -{0}", LONG_MAX);
    for (unsigned dimension = 0; dimension < rank_of(reach); ++dimension)
        start += fmt::format(", low{0} = first, high{0} = last", dimension);
    start += ";\n";
    reach.foreach_basic_set([&](const isl::basic_set& part) {
        if (!part.is_empty()) start += widening_lines(part, array);
    });

    std::string lines;
    Names row{"1"};
    for (unsigned dimension = 1; dimension < rank_of(reach); ++dimension) {
        row.push_back(grouped(array.extents[dimension - 1]));
        // Positions keep the order of their subscripts as long as no subscript spans more than a row.
        const bool is_member = array.mixed_units > 0 && dimension + 1 == rank_of(reach);
        lines += is_member ? fmt::format("if (low{0} < 0 || high{0} >= {1}) return 0;\n", dimension, row.back())
                           : fmt::format("if (high{0} - low{0} >= {1}) return 0;\n", dimension, row.back());
    }
    lines += fmt::format("{0}.first = first;\n{0}.last = last;\n{0}.row = {1};\n", range,
                         join({row.begin() + (row.size() > 1 ? 1 : 0), row.end()}, " * "));
    if (const std::string count = filled_count(nest, index, reach); count != "0")
        lines += fmt::format("{}.filled = {};\n", range, count);
    if (array.is_narrow) lines += fmt::format("if ({0}.first < 0 || {0}.last > 2147483647) return 0;\n", range);
    return block_of("", start + block_of("if (low0 <= high0)", lines));
}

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

ArrayRange range_of(const AnalyzedNest& nest, std::size_t index, const std::string& range) {
    const Array& array = nest.arrays[index];
    const std::optional<isl::set> reach = nest.reach_of(index);
    const bool is_table = array.kind == Array::Kind::rows;
    const bool has_window = nest.has_window(index);
    if (!reach && !has_window) return {is_table ? "PDLB_NEST_ROWS" : "0"};

    Names flags;
    const isl::union_map writes = nest.accesses_to(index, &Effect::writes);
    if (!writes.is_empty()) flags.emplace_back("PDLB_NEST_WRITTEN");
    if (!writes.is_empty() && array.kind != Array::Kind::result && nest.accesses_to(index, is_sure_write).is_empty())
        flags.emplace_back("PDLB_NEST_MAYBE_WRITTEN");
    const auto is_unsure_write = [](const Effect& effect) { return effect.writes && !effect.is_certain; };
    if (!writes.is_empty() && nest.accesses_to(index, is_unsure_write).is_empty())
        flags.emplace_back("PDLB_NEST_FIXED_WRITES");
    if (has_window || reads_earlier_contents(nest, index)) flags.emplace_back("PDLB_NEST_READ");
    if (has_window) flags.emplace_back("PDLB_NEST_WINDOWED");
    const auto has_certain_ends = [&] {
        if (!nest.has_access(index, [](const Access& access) { return !access.effect.is_certain; })) return true;
        const isl::union_set certain = nest.accesses_to(index, &Effect::is_certain).range();
        return !certain.is_empty() &&
               isl::union_set(is_table ? *reach : reach->lexmin().unite(reach->lexmax())).is_subset(certain);
    };
    if (array.kind != Array::Kind::result && (has_window || !has_certain_ends()))
        flags.emplace_back("PDLB_NEST_UNSURE");
    if (is_table) flags.emplace_back("PDLB_NEST_ROWS");
    if (!reach) return {join(flags, " | ")};

    if (!is_table) return {flags.empty() ? "0" : join(flags, " | "), block_lines(nest, index, *reach, range)};
    return {join(flags, " | "),
            block_of(fmt::format("if ({})", c_text(reach->params().coalesce())), table_lines(*reach, range)),
            column_lines(*reach)};
}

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
        if (!reached.is_empty() && !nest.has_window(datum.index))
            rows.back() = rows_of_each_index(nest, datum.index, reached.as_map(), images_of(index));
        if (rows.back() == 0 && !nest.accesses_to(datum.index, &Effect::writes).apply_domain(index).is_empty())
            return std::nullopt;
    }
    return rows;
}

}  // namespace pdlb::cc
