#include "kernel/analysis/terms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "pdlb/error.hpp"

namespace pdlb::kernel {
namespace {

// clang-format off
constexpr std::array<TermOpTraits, term_op_count> term_op_traits{{
    {"constant", 0, true}, {"argument", 1, true}, {"field", 2, true},
    {"global_size", 0, true}, {"local_size", 0, true}, {"global_offset", 0, true},
    {"global_id", 0, true}, {"local_id", 0, true}, {"group_id", 0, true},
    {"counter", 0, true}, {"data", 1, true}, {"bind", 2, true}, {"search", 1, true}, {"select", 3},
    {"add", 2}, {"subtract", 2}, {"multiply", 2}, {"divide", 2}, {"remainder", 2}, {"power", 2},
    {"minimum", 2}, {"maximum", 2}, {"bit_and", 2}, {"bit_or", 2}, {"bit_xor", 2}, {"less", 2}, {"equal", 2},
    {"as_unsigned", 2}, {"floor", 1}, {"truncate", 1}, {"log2", 1}}};
// clang-format on

std::int64_t bits_of(double value) {
    return static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62));
}

double unsigned_value(double value, double bits) {
    if (bits < 32) return double(bits_of(value) & ((std::int64_t{1} << int(std::max(bits, 0.0))) - 1));
    return value < 0 ? value + std::exp2(bits) : value;
}

double calculate_unchecked(TermOp op, double a, double b) {
    // clang-format off
    switch (op) {
        case TermOp::add: return a + b;
        case TermOp::subtract: return a - b;
        case TermOp::multiply: return a * b;
        case TermOp::divide: return b != 0 ? a / b : 0;
        case TermOp::remainder: return b != 0 ? a - b * std::trunc(a / b) : 0;
        case TermOp::power: return std::clamp(std::pow(a, b), -0x1p100, 0x1p100);
        case TermOp::minimum: return std::min(a, b);
        case TermOp::maximum: return std::max(a, b);
        case TermOp::bit_and: return double(bits_of(a) & bits_of(b));
        case TermOp::bit_or: return double(bits_of(a) | bits_of(b));
        case TermOp::bit_xor: return double(bits_of(a) ^ bits_of(b));
        case TermOp::less: return a < b ? 1 : 0;
        case TermOp::equal: return a == b ? 1 : 0;
        case TermOp::as_unsigned: return unsigned_value(a, b);
        case TermOp::floor: return std::floor(a);
        case TermOp::truncate: return std::trunc(a);
        case TermOp::log2: return std::log2(a);
        default: return 0;
    }
    // clang-format on
}

bool has_valid_number(const SymbolicTerm& term) {
    if (term.op == TermOp::constant) return std::isfinite(term.number);
    double limit = std::numeric_limits<Variables>::max();
    if (term.op >= TermOp::global_size && term.op <= TermOp::group_id) limit = 3;
    if (term.op == TermOp::counter || term.op == TermOp::bind || term.op == TermOp::search) {
        limit = variable::max_loop_depth;
    }
    return term.number >= 0 && term.number < limit;
}

Variables own_variables(const SymbolicTerm& term) {
    const auto index = [&] { return std::size_t(term.number); };
    // clang-format off
    switch (term.op) {
        case TermOp::argument: case TermOp::field: return variable::arguments;
        case TermOp::global_id: return variable::local_id(index()) | variable::group_id(index());
        case TermOp::local_id: return variable::local_id(index()) | variable::place_in_group;
        case TermOp::group_id: return variable::group_id(index());
        case TermOp::counter: return variable::counter(index());
        default: return 0;
    }
    // clang-format on
}

}  // namespace

const TermOpTraits& traits_of(TermOp op) {
    return term_op_traits.at(std::size_t(op));
}

double calculate(TermOp op, double a, double b) {
    const double result = calculate_unchecked(op, a, b);
    return std::isfinite(result) ? result : 0;
}

TermId TermTable::add(const SymbolicTerm& term) {
    const auto malformed = [&] { return Error(fmt::format("term {} of an analysis is malformed", nodes_.size())); };
    if (!has_valid_number(term)) throw malformed();

    TermNode node{term, own_variables(term)};
    if (term.op == TermOp::data) node.data_variables = Variables(term.number) | variable::memory;
    const bool binds = term.op == TermOp::bind || term.op == TermOp::search;
    for (std::size_t index = 0; index < traits_of(term.op).operands; ++index) {
        if (term.operands.at(index) >= nodes_.size()) throw malformed();
        const TermNode& operand = nodes_[term.operands.at(index)];
        const Variables bound = binds && index == 0 ? variable::counter(std::size_t(term.number)) : 0;
        node.variables |= operand.variables & ~bound;
        node.data_variables |= operand.data_variables & ~bound;
        node.height = std::max(node.height, operand.height + 1);
    }
    if (node.height > max_height) throw malformed();
    nodes_.push_back(node);
    return TermId(nodes_.size() - 1);
}

}  // namespace pdlb::kernel
