#include "frontend/cc/polyhedral/kernel_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// OpenCL promises 1,024 bytes of arguments, and a split adds some.
constexpr std::size_t most_arguments = 110;
constexpr long most_unrolled_statements = 64;

/// isl shifts statements against each other to line their strides up. It takes the shifts from the first statement, so
/// where that does not run, the others can change their order. It shifts nothing above a guard, even an empty one.
isl::schedule unshifted(const isl::schedule& schedule) {
    return schedule.root()
        .map_descendant_bottom_up([](const isl::schedule_node& node) -> isl::schedule_node {
            if (!node.isa<isl::schedule_node_leaf>()) return node;
            const auto depth = unsigned(isl_schedule_node_get_schedule_depth(node.get()));
            return node.insert_guard(isl::set::universe(isl::space::unit(isl_context()).add_unnamed_tuple(depth)));
        })
        .schedule();
}

class KernelWriter {
public:
    KernelWriter(const AnalyzedNest& nest, const StoredPlan& plan, const Arrangement& arrangement, DeviceKind kind)
        : nest_(nest), plan_(plan), arrangement_(arrangement), kind_(kind), tile_(arrangement.tile_on(kind)) {
        std::vector<isl::pw_aff> origins;
        origins.reserve(tile_.size());
        for (std::size_t dimension = 0; dimension < tile_.size(); ++dimension)
            origins.push_back(parameter(fmt::format("item{}", dimension)));
        box_ = box_at(origins, tile_);
        points_ = arrangement.points.intersect_range(isl::union_set(box_)).coalesce();
        for (const Statement& statement : nest.statements) {
            const isl::set instances = points_.domain().extract_set(statement.domain.space());
            if (!instances.is_empty()) parts_.push_back({&statement, instances});
        }
    }

    std::string body() {
        std::string lines;
        for (std::size_t dimension = 0; dimension < tile_.size(); ++dimension) {
            const std::string scale = tile_[dimension] > 1 ? fmt::format(" * {}", tile_[dimension]) : "";
            lines += fmt::format("const long item{0} = low{0} + get_global_id({0}){1};\n", dimension, scale);
        }
        const isl::set launched = where_any(arrangement_.points.domain());
        const std::string general = lines_where(launched);
        lines += private_declarations();
        if (tile_points() == 1 || tile_points() * long(parts_.size()) > most_unrolled_statements ||
            arrangement_.serial_loops.empty())
            return lines + general;
        // Written out, a small tile keeps its sums in registers. PoCL would make a vector loop of it, with gathers.
        const isl::set whole = launched.subtract(box_.subtract(images_of(arrangement_.points)).params()).coalesce();
        if (whole.n_basic_set() != 1) return lines + general;
        unrolls_ = true;
        return lines + block_of(fmt::format("if ({})", c_text(whole, launched)), lines_where(whole)) +
               block_of("else", general);
    }

    bool writes(std::size_t array) const {
        return std::ranges::any_of(parts_, [&](const Part& part) {
            return std::ranges::any_of(part.statement->accesses, [&](const Access& access) {
                return access.array == array && access.effect.writes;
            });
        });
    }

    bool has_inner_loop() const {
        return std::ranges::any_of(parts_, [](const Part& part) { return part.statement->operations.has_loop; });
    }

private:
    struct Part {
        const Statement* statement;
        isl::set instances;
        std::size_t run = 0;  // Parts of one run share the loops over the tile.
    };

    /// The depth of a statement's serial loop with `level` others outside it.
    std::optional<unsigned> serial_depth(const Statement& statement, std::size_t level) const {
        for (unsigned depth = 0; depth < statement.loops.size(); ++depth) {
            if (arrangement_.serial_loops.contains(statement.loops[depth]) && level-- == 0) return depth;
        }
        return std::nullopt;
    }

    static isl::schedule under_band(const isl::schedule& inner, const isl::union_map& values) {
        return isl::manage(
            isl_schedule_insert_partial_schedule(inner.copy(), values.as_multi_union_pw_aff().release()));
    }

    static void append(std::optional<isl::schedule>& sequence, const isl::schedule& next) {
        sequence = sequence ? isl::manage(isl_schedule_sequence(sequence->copy(), next.copy())) : next;
    }

    isl::schedule schedule_of_run(std::span<Part> parts) {
        std::optional<isl::schedule> sequence;
        ++runs_;
        for (Part& part : parts) {
            part.run = runs_;
            append(sequence, isl::schedule::from_domain(part.instances));
        }
        if (tile_points() == 1) return *sequence;
        std::vector<unsigned> slowest_first(tile_.size());
        std::iota(slowest_first.rbegin(), slowest_first.rend(), 0U);
        const isl::union_map own = points_.intersect_domain(sequence->domain());
        auto band = under_band(*sequence, picked(own, slowest_first)).root().child(0).as<isl::schedule_node_band>();
        for (int member = 0; unrolls_ && member < int(tile_.size()); ++member)
            band = band.member_set_ast_loop_unroll(member);
        return band.schedule();
    }

    /// The program's own order over the serial loops, with the tile's points inside those.
    isl::schedule schedule_of(std::span<Part> parts, std::size_t level) {
        const auto loop_of = [&](const Part& part) {
            const std::optional<unsigned> depth = serial_depth(*part.statement, level);
            return depth ? std::optional(part.statement->loops[*depth]) : std::nullopt;
        };
        std::optional<isl::schedule> sequence;
        while (!parts.empty()) {
            const std::optional<std::size_t> loop = loop_of(parts.front());
            const auto end = std::ranges::find_if(parts, [&](const Part& part) { return loop_of(part) != loop; });
            const std::span<Part> group(parts.begin(), end);
            parts = {end, parts.end()};
            if (!loop) {
                append(sequence, schedule_of_run(group));
                continue;
            }
            isl::union_map iterator = no_relation();
            for (const Part& part : group)
                iterator = iterator.unite(pick(part.instances, {*serial_depth(*part.statement, level)}));
            if (nest_.loops[*loop].descends) iterator = negated(iterator);
            append(sequence, under_band(schedule_of(group, level + 1), iterator));
        }
        return *sequence;
    }

    std::string lines_where(const isl::set& context) {
        return lines_of(isl::ast_build::from_context(context).node_from(unshifted(schedule_of(parts_, 0))));
    }

    long tile_points() const { return std::reduce(tile_.begin(), tile_.end(), 1L, std::multiplies()); }

    bool is_in(const Web& web, const Part& part) const {
        return std::ranges::count(web.statements, std::size_t(part.statement - nest_.statements.data())) > 0;
    }

    /// Whether its values outlast a visit to one point, so that each point of the tile needs a copy.
    bool needs_copies(const Web& web) const {
        std::set<std::size_t> runs;
        for (const Part& part : parts_) {
            if (is_in(web, part)) runs.insert(part.statement->loops.size() == web.depth ? part.run : 0);
        }
        return tile_points() > 1 && (runs.size() > 1 || runs.contains(0));
    }

    std::string private_declarations() const {
        std::string lines;
        for (std::size_t index = 0; index < nest_.webs.size(); ++index) {
            const Web& web = nest_.webs[index];
            if (plan_.scratch[index] ||
                std::ranges::none_of(parts_, [&](const Part& part) { return is_in(web, part); }))
                continue;
            const Variable& variable = nest_.variables[web.variable];
            lines += fmt::format("{} {}{}{};\n", opencl_type(variable.type), web.name,
                                 needs_copies(web) ? fmt::format("[{}]", tile_points()) : "",
                                 variable.elements > 0 ? fmt::format("[{}]", variable.elements) : "");
        }
        return lines;
    }

    std::string place_in_tile(const Part& part) const {
        const Statement& statement = *part.statement;
        const isl::map point = arrangement_.points.intersect_domain(isl::union_set(statement.domain)).as_map();
        const isl::set bound = point.bind_domain(tuple_of(statement.name, nest_.iterators_of(statement.loops)));
        isl::pw_aff place = constant(0);
        for (auto dimension = unsigned(tile_.size()); dimension-- > 0;) {
            place = place.scale(tile_[dimension])
                        .add(lowest(bound, dimension))
                        .sub(parameter(fmt::format("item{}", dimension)));
        }
        return c_text(place);
    }

    std::string storage_text(std::size_t index, const Part& part) const {
        const Web& web = nest_.webs[index];
        const std::optional<Scratch>& scratch = plan_.scratch[index];
        if (!scratch) return needs_copies(web) ? fmt::format("{}[{}]", web.name, place_in_tile(part)) : web.name;
        Names offsets;
        for (std::size_t at = 0; at < scratch->iterators.size(); ++at) {
            offsets.push_back(scratch->iterators[at] +
                              (scratch->lows[at] == "0" ? "" : " - " + grouped(scratch->lows[at])));
        }
        const std::string copy =
            offsets.empty() ? "0" : flat_position(offsets, {scratch->extents.begin() + 1, scratch->extents.end()});
        const std::size_t elements = nest_.variables[web.variable].elements;
        return elements == 0 ? fmt::format("{}[{}]", web.name, copy)
                             : fmt::format("({} + {} * {})", web.name, grouped(copy), elements);
    }

    const Part& part_of(const isl::ast_expr_op& call) const {
        return *std::ranges::find(parts_, c_text(call.arg(0)), [](const Part& each) { return each.statement->name; });
    }

    std::string instance_lines(const isl::ast_expr_op& call) const {
        const Part& part = part_of(call);
        std::map<std::string, std::string> storage;
        for (std::size_t web = 0; web < nest_.webs.size(); ++web) {
            if (is_in(nest_.webs[web], part))
                storage[nest_.variables[nest_.webs[web].variable].name] = storage_text(web, part);
        }
        const std::string text = with_names_replaced(part.statement->text, storage);
        const std::set<std::string> used = names_in(text);
        Names bindings;
        int argument = 1;
        for (const std::string& iterator : nest_.iterators_of(part.statement->loops)) {
            const std::string value = c_text(call.arg(argument++));
            if (used.contains(iterator)) bindings.push_back(fmt::format("{} = {}", iterator, value));
        }
        return bindings.empty() ? text : fmt::format("const long {};\n{}", join(bindings), text);
    }

    /// A GPU's lone work-item waits hundreds of cycles for memory, unless many passes' loads are under way at once.
    std::string unrolling_line(const isl::ast_node_for& loop) const {
        constexpr double most_operations = 8;
        if (kind_ != DeviceKind::gpu || arrangement_.rank > 0 || !loop.body().isa<isl::ast_node_user>()) return "";
        const Operations& operations =
            part_of(loop.body().as<isl::ast_node_user>().expr().as<isl::ast_expr_op>()).statement->operations;
        const bool is_short = operations.simple <= most_operations && operations.divisions + operations.functions == 0;
        return is_short && !operations.has_loop ? "#pragma unroll 32\n" : "";
    }

    std::string lines_of(const isl::ast_node& node) const {
        if (node.isa<isl::ast_node_user>())
            return instance_lines(node.as<isl::ast_node_user>().expr().as<isl::ast_expr_op>());
        if (node.isa<isl::ast_node_for>()) {
            const auto loop = node.as<isl::ast_node_for>();
            const std::string start = fmt::format("long {} = {}", c_text(loop.iterator()), c_text(loop.init()));
            if (loop.is_degenerate()) return block_of("", start + ";\n" + lines_of(loop.body()));
            return unrolling_line(loop) + block_of(fmt::format("for ({}; {}; {} += {})", start, c_text(loop.cond()),
                                                               c_text(loop.iterator()), c_text(loop.inc())),
                                                   lines_of(loop.body()));
        }
        if (node.isa<isl::ast_node_if>()) {
            const auto choice = node.as<isl::ast_node_if>();
            return block_of(fmt::format("if ({})", c_text(choice.cond())), lines_of(choice.then_node())) +
                   (choice.has_else_node() ? block_of("else", lines_of(choice.else_node())) : "");
        }
        std::string lines;
        node.as<isl::ast_node_block>().children().foreach ([&](const isl::ast_node& child) {
            lines += child.isa<isl::ast_node_user>() ? block_of("", lines_of(child)) : lines_of(child);
        });
        return lines;
    }

    const AnalyzedNest& nest_;
    const StoredPlan& plan_;
    const Arrangement& arrangement_;
    DeviceKind kind_;
    std::vector<long> tile_;
    isl::set box_ = never();                 // One work-item's tile.
    isl::union_map points_ = no_relation();  // Within it.
    std::vector<Part> parts_;
    std::size_t runs_ = 0;
    bool unrolls_ = false;
};

}  // namespace

std::vector<Datum> data_of(const AnalyzedNest& nest, const StoredPlan& plan) {
    std::set<std::string> used;
    for (const Statement& statement : nest.statements) used.merge(names_in(statement.text));
    std::vector<Datum> data;
    for (std::size_t index = 0; index < nest.arrays.size(); ++index) {
        const Array& array = nest.arrays[index];
        if (used.contains(array.name)) data.push_back({Datum::Kind::array, index, array.name, array.type});
    }
    for (std::size_t index = 0; index < nest.webs.size(); ++index) {
        const Web& web = nest.webs[index];
        if (plan.scratch[index])
            data.push_back({Datum::Kind::scratch, index, web.name, nest.variables[web.variable].type});
    }
    for (std::size_t index = 0; index < nest.values.size(); ++index) {
        const Value& value = nest.values[index];
        if (used.contains(value.name)) data.push_back({Datum::Kind::value, index, value.name, value.type});
    }
    return data;
}

Kernel write_kernel(const std::string& name, const AnalyzedNest& nest, const StoredPlan& plan,
                    const Arrangement& arrangement, DeviceKind kind) {
    KernelWriter writer(nest, plan, arrangement, kind);
    std::string body = writer.body();
    const std::set<std::string> used = names_in(body);

    Kernel kernel;
    Names parameters;
    std::string prologue;
    std::size_t arguments = 0;
    const std::vector<Datum> data = data_of(nest, plan);
    for (std::size_t position = 0; position < data.size(); ++position) {
        const auto& [datum_kind, index, datum, type] = data[position];
        if (!used.contains(datum)) continue;
        kernel.data.push_back(position);
        ++arguments;
        if (datum_kind == Datum::Kind::value) {
            parameters.push_back(fmt::format("const {} {}", opencl_type(type), datum));
        } else if (datum_kind == Datum::Kind::scratch) {
            parameters.push_back(fmt::format("global {}* restrict {}", opencl_type(type), datum));
        } else {
            const bool has_rows = nest.arrays[index].kind == Array::Kind::rows;
            parameters.push_back(fmt::format("global {0}{1}* restrict {2}, const long {2}first{3}",
                                             writer.writes(index) ? "" : "const ", opencl_type(type), datum,
                                             has_rows ? ", const long " + datum + "row" : ""));
            if (nest.has_window(index)) parameters.back() += fmt::format(", const long {}count", datum);
            prologue += fmt::format("{0} -= {0}first;\n", datum);
            arguments += 1 + (has_rows ? 1 : 0) + (nest.has_window(index) ? 1 : 0);
        }
    }
    Names numbers;
    for (const Sizes::Size& size : nest.sizes.all()) numbers.push_back(size.name);
    for (std::size_t depth = 0; depth < most_nested_loops; ++depth) numbers.push_back(counter_at(depth));
    numbers.insert(numbers.end(), {"low0", "low1", "low2"});
    std::ranges::copy_if(numbers, std::back_inserter(kernel.numbers),
                         [&](const std::string& each) { return used.contains(each); });
    if (!kernel.numbers.empty()) parameters.push_back("const long " + join(kernel.numbers, ", const long "));
    if (nest.may_fault()) {
        parameters.emplace_back("global int* restrict pdlb_faults, const long pdlb_fault_step");
        arguments += 2;
    }
    const std::string report =
        fmt::format("pdlb_faults[get_global_id({}) * pdlb_fault_step]", std::max(arrangement.rank, 1U) - 1);
    // After a fault the data may be wrong, so a loop that waits for some value of it could never end.
    if (nest.may_fault() && writer.has_inner_loop()) prologue += fmt::format("if ({}) return;\n", report);
    if (used.contains(fault_flag)) {
        prologue += fmt::format("int {}[1] = {{0}};\n", fault_flag);
        body += fmt::format("if (*{}) {} = 1;\n", fault_flag, report);
    }
    if (arguments + kernel.numbers.size() > most_arguments)
        throw Unfit("it uses more variables than a kernel can be given");

    kernel.source =
        block_of(fmt::format("kernel void {}(\n        {})", name, join(parameters, ",\n        ")), prologue + body);
    return kernel;
}

}  // namespace pdlb::cc
