#include "frontend/cc/polyhedral/windows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

using Operation = Interval::Kind;

/// What an array holds before the nest says nothing of what is read from it after a write.
bool may_see_a_write(const AnalyzedNest& nest, const Interval::Load& load) {
    const isl::union_map writes = nest.accesses_to(load.array, &Effect::writes);
    if (writes.is_empty()) return false;
    const isl::union_map reads =
        nest.elements_in(load.array, [&](const Access& access) { return access.number == load.access; });
    const isl::union_map earlier_in_text = nest.elements_in(
        load.array, [&](const Access& access) { return access.effect.writes && access.number <= load.access; });
    return !nest.in_order(writes.apply_range(reads.reverse())).is_empty() ||
           !earlier_in_text.intersect(reads).is_empty();
}

/// Which ends of an interval can be expected to be finite.
class EndFinder {
public:
    struct Ends {
        bool low = false;
        bool high = false;

        bool both() const { return low && high; }
    };

    explicit EndFinder(const AnalyzedNest& nest) : nest_(nest) {}

    Ends of(const Interval& interval) {
        const Interval::Node& node = interval.node();
        if (const auto found = known_.find(&node); found != known_.end()) return found->second;
        return known_[&node] = find(node);
    }

    bool can_scan(const Interval::Node& load) {
        const auto [known, is_new] = is_current_.emplace(load.load.access, false);
        if (is_new) known->second = !may_see_a_write(nest_, load.load);
        return known->second && of(load.operands.front()).both();
    }

private:
    Ends find(const Interval::Node& node) {
        if (node.kind == Operation::constant) return {std::isfinite(node.low), std::isfinite(node.high)};
        if (node.operands.empty()) return {true, true};
        const Ends left = of(node.operands.front());
        const Ends right = of(node.operands.back());
        switch (node.kind) {
            case Operation::load: {
                const bool is_known = can_scan(node) || size_of(node.load.type) <= 2;
                return {is_known, is_known};
            }
            case Operation::difference:
                return {left.low && right.high, left.high && right.low};
            case Operation::product:
            case Operation::quotient:
                return right.both() ? left : left.both() && node.kind == Operation::product ? right : Ends{};
            case Operation::remainder:
                return right.both() ? right : left;
            case Operation::least:
                return {left.low && right.low, left.high || right.high};
            case Operation::greatest:
                return {left.low || right.low, left.high && right.high};
            case Operation::wrapped:
                return right;
            case Operation::mask:
            case Operation::meet:
                return {left.low || right.low, left.high || right.high};
            default:
                return {left.low && right.low, left.high && right.high};
        }
    }

    const AnalyzedNest& nest_;
    std::map<const Interval::Node*, Ends> known_;
    std::map<std::size_t, bool> is_current_;  // By access.
};

class TermWriter {
public:
    TermWriter(const AnalyzedNest& nest, const std::vector<Datum>& data) : nest_(nest), data_(data), ends_(nest) {}

    void add_window(const Access& access) {
        const Array& array = nest_.arrays[access.array];
        if (access.row_window) return add_rows(access, *datum_of(array.name));
        const std::size_t positions = term_of(*access.window);
        add(array.is_narrow     ? "NARROW_WINDOW"
            : access.is_checked ? "CHECKED_WINDOW"
                                : "WINDOW",
            positions, *datum_of(array.name), 0, std::max(array.mixed_units, 1L));
    }

    WindowCode code;

private:
    void add_rows(const Access& access, std::size_t datum) {
        const std::size_t rows = term_of(*access.row_window);
        const std::string earlier = std::exchange(code.terms, "");
        const std::size_t first = ++code.term_count;
        // What holds for one row holds for no other term.
        auto terms = std::exchange(terms_, {});
        auto known = std::exchange(given_, {});
        in_row_ = access.row ? access.row->eq_set(parameter("row")) : always();
        const std::size_t columns = term_of(*access.window);
        add("HULL", columns, columns);
        in_row_ = always();
        terms_ = std::move(terms);
        given_ = std::move(known);
        code.terms = earlier + line_of("EACH_ROW", rows, datum, 0, long(code.term_count - first)) + code.terms;
    }

    static std::string line_of(std::string_view operation, std::size_t left, std::size_t right, int type, long step) {
        return fmt::format("{{PDLB_NEST_{}, {}, {}, {}, {}}},\n", operation, left, right, type, step);
    }

    std::optional<std::size_t> datum_of(const std::string& name) const {
        const auto found = std::ranges::find(data_, name, &Datum::name);
        return found != data_.end() ? std::optional(std::size_t(found - data_.begin())) : std::nullopt;
    }

    std::size_t add(std::string_view operation, std::size_t left, std::size_t right, int type = 0, long step = 0) {
        code.terms += line_of(operation, left, right, type, step);
        return code.term_count++;
    }

    std::size_t given(const std::string& low, const std::string& high, const std::string& condition = "1") {
        const auto [found, is_new] = given_.emplace(fmt::format("{};{};{}", low, high, condition), code.term_count);
        if (!is_new) return found->second;
        const std::string lines =
            fmt::format("intervals[{0}].low = {1};\nintervals[{0}].high = {2};\n", code.term_count, low, high);
        code.given += condition == "1" ? lines : block_of(fmt::format("if ({})", condition), lines);
        return add("GIVEN", 0, 0);
    }

    static std::string number_text(double number) {
        return std::isfinite(number) ? fmt::format("{:.17e}", number) : number < 0 ? "-1e300" : "1e300";
    }

    std::size_t term_of_index(const Index& index, const isl::set& where) {
        std::optional<std::size_t> sum;
        for (const auto& [product, multiple] : index.terms()) {
            const isl::set values = nest_.for_any_iterators(where.intersect(in_row_)
                                                                .intersect(parameter("#value").eq_set(multiple))
                                                                .unbind_params(tuple_of("", {"#value"})));
            std::size_t term =
                given(c_text(lowest(values, 0)), c_text(highest(values, 0)), c_text(values.params().coalesce()));
            for (const std::string& factor : product) term = add("PRODUCT", term, given(factor, factor));
            sum = sum ? add("SUM", *sum, term) : term;
        }
        return *sum;
    }

    std::size_t term_of_load(const Interval::Node& node) {
        const Interval any = Interval::of_type(node.load.type);
        const std::optional<std::size_t> datum = datum_of(nest_.arrays[node.load.array].name);
        if (!datum || !ends_.can_scan(node)) return write(any.node());
        return add("SCAN", term_of(node.operands.front()), *datum, int(node.load.type) + 1, node.load.step);
    }

    std::size_t write(const Interval::Node& node) {
        constexpr std::array names{"SUM",  "DIFFERENCE", "PRODUCT",   "QUOTIENT", "REMAINDER",
                                   "MASK", "BITS",       "LEAST",     "GREATEST", "HULL",
                                   "MEET", "WRAPPED",    "TRUNCATED", "FLOOR",    "ROOT"};
        switch (node.kind) {
            case Operation::constant:
                return given(number_text(node.low), number_text(node.high));
            case Operation::size:
                return given(node.text, node.text);
            case Operation::index:
                return term_of_index(*node.index, *node.where);
            case Operation::value:
                return datum_of(node.text) ? add("DATUM", 0, *datum_of(node.text)) : write(Interval().node());
            case Operation::load:
                return term_of_load(node);
            default:
                const std::size_t left = term_of(node.operands.front());
                return add(names.at(std::size_t(node.kind) - std::size_t(Operation::sum)), left,
                           term_of(node.operands.back()));
        }
    }

    std::size_t term_of(const Interval& interval) {
        if (const auto found = terms_.find(&interval.node()); found != terms_.end()) return found->second;
        return terms_[&interval.node()] = write(interval.node());
    }

    const AnalyzedNest& nest_;
    const std::vector<Datum>& data_;
    EndFinder ends_;
    isl::set in_row_ = always();
    std::map<const Interval::Node*, std::size_t> terms_;
    std::map<std::string, std::size_t> given_;
};

}  // namespace

void require_bounded_windows(const AnalyzedNest& nest) {
    EndFinder ends(nest);
    for (const Statement& statement : nest.statements) {
        for (const Access& access : statement.accesses) {
            if (!access.window ||
                (ends.of(*access.window).both() && ends.of(access.row_window.value_or(*access.window)).both()))
                continue;
            throw Unfit(fmt::format("how far it goes in '{}' depends on values that it computes; test the subscript "
                                    "against the array's length",
                                    nest.arrays[access.array].c_text),
                        access.line);
        }
    }
}

WindowCode write_windows(const AnalyzedNest& nest, const std::vector<Datum>& data) {
    TermWriter writer(nest, data);
    for (const Statement& statement : nest.statements) {
        for (const Access& access : statement.accesses) {
            if (access.window) writer.add_window(access);
        }
    }
    return writer.code;
}

}  // namespace pdlb::cc
