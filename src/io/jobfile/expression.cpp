#include "io/jobfile/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace pdlb::io {
namespace {

using Op = Expression::Operation;

bool is_integer(Number value) {
    return value == std::rint(value);
}

/// Only large numbers keep more digits than a double has.
Number settle(Number value) {
    return std::fabs(value) < 0x1p53L ? Number(double(value)) : value;
}

Number snap_to_integer(Number value) {
    const Number whole = std::rint(value);
    const bool near = std::fabs(whole) < 0x1p40L && std::fabs(value - whole) <= std::fabs(whole) * 0x1p-52L;
    return near ? whole : settle(value);
}

/// For a fractional result of integer operands, which a double must not round to an integer.
Number keep_fraction(Number value) {
    return is_integer(settle(value)) ? value : settle(value);
}

Number nonzero(Number divisor) {
    if (divisor == 0) throw InputError("the expression divides by zero");
    return divisor;
}

Number exact_quotient(Number left, Number right) {
    const Number quotient = left / nonzero(right);
    return is_integer(left) && is_integer(right) && std::fabs(left) <= 0x1p64L ? keep_fraction(quotient)
                                                                               : snap_to_integer(quotient);
}

Number exact_power(Number base, Number exponent) {
    if (exponent < 0) nonzero(base);
    if (!is_integer(base) || !is_integer(exponent) || exponent < 0 || exponent > 64) {
        return snap_to_integer(std::pow(base, exponent));
    }
    Number power = 1;
    for (int left = int(exponent); left > 0; --left) power *= base;
    return power;
}

/// Takes the divisor's sign, as in Python, so that (i - 1) % n is an index.
Number floored_remainder(Number left, Number right) {
    if (std::fabs(left) > 0x1p64L && std::isfinite(left)) {
        throw InputError(
            fmt::format("{} is past 2^64, where whole numbers are no longer exact, so its remainder is "
                        "not known: take remainders before multiplying",
                        format_number(left)));
    }
    const Number remainder = std::fmod(left, nonzero(right));
    if (remainder == 0) return 0;
    return (remainder < 0) != (right < 0) ? exact_sum(remainder, right) : remainder;
}

Number exact_log2(Number value) {
    if (value <= 0) throw InputError(fmt::format("log2 needs a number above zero, not {}", format_number(value)));
    int exponent = 0;
    if (std::frexp(value, &exponent) == 0.5L) return exponent - 1;
    if (!is_integer(value) || std::isinf(value)) return settle(std::log2(value));
    const Number above = exponent;
    return keep_fraction(std::clamp(std::log2(value), std::nextafter(above - 1, above), std::nextafter(above, 0.0L)));
}

// clang-format off
Number apply_unary(Op operation, Number value) {
    switch (operation) {
        case Op::negate: return -value;
        case Op::logical_not: return value == 0;
        case Op::floor: return std::floor(value);
        case Op::ceil: return std::ceil(value);
        case Op::log2: return exact_log2(value);
        case Op::sqrt: return is_integer(value) ? keep_fraction(std::sqrt(value)) : settle(std::sqrt(value));
        default: return std::fabs(value);
    }
}

Number apply_binary(Op operation, Number left, Number right) {
    switch (operation) {
        case Op::add: return exact_sum(left, right);
        case Op::subtract: return exact_sum(left, -right);
        case Op::multiply: return exact_product(left, right);
        case Op::divide: return exact_quotient(left, right);
        case Op::remainder: return floored_remainder(left, right);
        case Op::power: return exact_power(left, right);
        case Op::min: return std::min(left, right);
        case Op::max: return std::max(left, right);
        case Op::roundup: return exact_sum(left, floored_remainder(-left, right));
        case Op::less: return left < right;
        case Op::less_equal: return left <= right;
        case Op::greater: return left > right;
        case Op::greater_equal: return left >= right;
        case Op::equal: return left == right;
        default: return left != right;
    }
}
// clang-format on

Number checked_result(Number result, bool from_finite) {
    if (!from_finite || std::isfinite(double(result))) return result;
    throw InputError(std::isnan(result) ? "the expression has no real value" : "the expression's value is too large");
}

std::uint64_t to_count(Number value) {
    if (is_integer(value) && value >= 0 && value < 0x1p64L) return std::uint64_t(value);
    throw InputError(fmt::format("this is {}, where a whole number from 0 up is needed{}", format_number(value),
                                 is_integer(value) ? "" : ": round it with floor, ceil or roundup"));
}

Number extent_of(const Expression::Node& node, const Shape& shape) {
    const std::size_t from_end = node.operation == Op::width ? 1 : 2;
    const std::size_t axis = node.operation == Op::extent ? node.left : shape.size() - from_end;
    if (axis < shape.size()) return shape[axis];
    throw InputError(
        fmt::format("the buffer has shape {}, and lacks the extent that is asked for", format_shape(shape)));
}

}  // namespace

Number exact_sum(Number left, Number right) {
    return settle(left + right);
}

Number exact_product(Number left, Number right) {
    return snap_to_integer(left * right);
}

Expression::Expression(const JsonValue& json, Names& names) : constant_(json.number), place_(json.place) {
    is_floating_constant_ = json.is(JsonValue::Kind::number) && is_floating_literal(json.text);
    if (json.is(JsonValue::Kind::number) || json.is(JsonValue::Kind::boolean)) return;
    if (!json.is(JsonValue::Kind::text)) json.fail_as_not("a number or an expression");
    nodes_ = parse_expression(json.text, place_, names);
    reads_data_ = std::ranges::count(nodes_, Op::element, &Node::operation) > 0;
}

Number Expression::evaluate(const Scope& scope) const {
    if (nodes_.empty()) return constant_;
    return place_.blame([&] { return evaluate(nodes_.size() - 1, scope); });
}

bool Expression::is_floating(const std::function<bool(Symbol)>& is_floating_name) const {
    std::vector<bool> floating;
    for (const Node& node : nodes_) {
        const Op operation = node.operation;
        const bool is_unary = operation == Op::negate || operation == Op::sqrt || operation == Op::abs;
        const bool is_binary = operation >= Op::add && operation <= Op::max;
        floating.push_back(node.is_floating || (operation == Op::name && is_floating_name(node.symbol)) ||
                           ((is_unary || is_binary) && floating[node.left]) || (is_binary && floating[node.right]));
    }
    return nodes_.empty() ? is_floating_constant_ : bool(floating.back());
}

bool is_floating_literal(std::string_view number) {
    return number.find_first_of(".eED") != std::string_view::npos &&
           number.find_first_of("xX") == std::string_view::npos;
}

std::uint64_t Expression::count(const Scope& scope) const {
    return place_.blame([&] { return to_count(evaluate(scope)); });
}

Number Expression::evaluate(std::size_t position, const Scope& scope) const {
    const Node& node = nodes_[position];
    const Op operation = node.operation;
    if (operation == Op::constant) return node.constant;
    if (operation == Op::name) return scope.number(node.symbol);
    if (operation == Op::size) return scope.layout(node.symbol.index).size();
    if (operation < Op::element) return extent_of(node, scope.layout(node.symbol.index).shape);

    const Number left = evaluate(node.left, scope);
    if (operation == Op::element) return scope.element(node.symbol.index, to_count(left));
    if (operation < Op::add) return checked_result(apply_unary(operation, left), std::isfinite(left));
    if (operation == Op::logical_and) return left != 0 && evaluate(node.right, scope) != 0;
    if (operation == Op::logical_or) return left != 0 || evaluate(node.right, scope) != 0;
    const Number right = evaluate(node.right, scope);
    return checked_result(apply_binary(operation, left, right), std::isfinite(left) && std::isfinite(right));
}

std::vector<Expression> read_expressions(const JsonValue& json, Names& names) {
    std::vector<Expression> expressions;
    expressions.reserve(json.one_or_many().size());
    for (const JsonValue& item : json.one_or_many()) expressions.emplace_back(item, names);
    return expressions;
}

}  // namespace pdlb::io
