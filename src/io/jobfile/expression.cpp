#include "io/jobfile/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace pdlb::io {
namespace {

using NodeKind = Expression::Node::Kind;

bool is_integer(Number value) {
    return as_small_count(value) || value == std::rint(value);
}

/// Only large numbers keep more digits than a double has.
Number settle(Number value) {
    return std::fabs(value) < 0x1p53L ? Number(double(value)) : value;
}

Number snap_to_integer(Number value) {
    if (as_small_count(value)) return value;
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
    const std::optional<std::int32_t> size = as_small_count(std::fabs(left));
    if (const std::int32_t divisor = as_small_count(right).value_or(0); size && divisor > 0)
        return left < 0 ? (divisor - *size % divisor) % divisor : *size % divisor;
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

Number exact_root(Number value) {
    return is_integer(value) ? keep_fraction(std::sqrt(value)) : settle(std::sqrt(value));
}

constexpr auto operator_table = std::to_array<Expression::Operator>({
    {"||", 1},
    {"&&", 2},
    {"==", comparison_precedence, 2, false, [](Number a, Number b) { return Number(a == b); }},
    {"!=", comparison_precedence, 2, false, [](Number a, Number b) { return Number(a != b); }},
    {"<=", comparison_precedence, 2, false, [](Number a, Number b) { return Number(a <= b); }},
    {">=", comparison_precedence, 2, false, [](Number a, Number b) { return Number(a >= b); }},
    {"<", comparison_precedence, 2, false, [](Number a, Number b) { return Number(a < b); }},
    {">", comparison_precedence, 2, false, [](Number a, Number b) { return Number(a > b); }},
    {"+", 4, 2, true, exact_sum},
    {"-", 4, 2, true, [](Number a, Number b) { return exact_sum(a, -b); }},
    {"*", 5, 2, true, exact_product},
    {"/", 5, 2, true, exact_quotient},
    {"%", 5, 2, true, floored_remainder},
    {"^", power_precedence, 2, true, exact_power},
    {"-", 0, 1, true, [](Number a, Number) { return -a; }},
    {"!", 0, 1, false, [](Number a, Number) { return Number(a == 0); }},
    {"floor", 0, 1, false, [](Number a, Number) { return std::floor(a); }},
    {"ceil", 0, 1, false, [](Number a, Number) { return std::ceil(a); }},
    {"log2", 0, 1, false, [](Number a, Number) { return exact_log2(a); }},
    {"sqrt", 0, 1, true, [](Number a, Number) { return exact_root(a); }},
    {"abs", 0, 1, true, [](Number a, Number) { return std::fabs(a); }},
    {"min", 0, 2, true, [](Number a, Number b) { return std::min(a, b); }},
    {"max", 0, 2, true, [](Number a, Number b) { return std::max(a, b); }},
    {"roundup", 0, 2, false, [](Number a, Number b) { return exact_sum(a, floored_remainder(-a, b)); }},
});

Number checked_result(Number result, bool from_finite) {
    if (!from_finite || std::isfinite(double(result))) return result;
    throw InputError(std::isnan(result) ? "the expression has no real value" : "the expression's value is too large");
}

std::uint64_t to_count(Number value) {
    if (const std::optional<std::int32_t> count = as_small_count(value)) return std::uint64_t(*count);
    if (is_integer(value) && value >= 0 && value < 0x1p64L) return std::uint64_t(value);
    throw InputError(fmt::format("this is {}, where a whole number from 0 up is needed{}", format_number(value),
                                 is_integer(value) ? "" : ": round it with floor, ceil or roundup"));
}

Number extent_of(const Expression::Node& node, const Shape& shape) {
    const std::size_t from_end = node.kind == NodeKind::width ? 1 : 2;
    const std::size_t axis = node.kind == NodeKind::extent ? node.left : shape.size() - from_end;
    if (axis < shape.size()) return shape[axis];
    throw InputError(
        fmt::format("the buffer has shape {}, and lacks the extent that is asked for", format_shape(shape)));
}

}  // namespace

std::span<const Expression::Operator> expression_operators() {
    return operator_table;
}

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
    reads_data_ = std::ranges::count(nodes_, NodeKind::element, &Node::kind) > 0;
    names.reads_data = names.reads_data || reads_data_;
}

Number Expression::evaluate(const Scope& scope) const {
    if (nodes_.empty()) return constant_;
    return place_.blame([&] { return evaluate(nodes_.size() - 1, scope); });
}

bool Expression::is_floating(const std::function<bool(Symbol)>& is_floating_name) const {
    std::vector<bool> floating;
    for (const Node& node : nodes_) {
        const bool passes_on = node.operation != nullptr && node.operation->keeps_floating;
        floating.push_back(node.is_floating || (node.kind == NodeKind::name && is_floating_name(node.symbol)) ||
                           (passes_on && (floating[node.left] || floating[node.right])));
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
    if (node.kind == NodeKind::constant) return node.constant;
    if (node.kind == NodeKind::name) return scope.number(node.symbol);
    if (node.kind == NodeKind::size) return scope.layout(node.symbol.index).size();
    if (node.kind == NodeKind::frames) return scope.frames(node.symbol.index);
    if (node.kind < NodeKind::element) return extent_of(node, scope.layout(node.symbol.index).shape);

    const Number left = evaluate(node.left, scope);
    if (node.kind == NodeKind::element) return scope.element(node.symbol.index, to_count(left));
    const Operator& operation = *node.operation;
    const auto second = [&] { return operation.operands == 2 ? evaluate(node.right, scope) : 0; };
    if (operation.apply == nullptr)
        return operation.name == "&&" ? left != 0 && second() != 0 : left != 0 || second() != 0;
    const Number right = second();
    return checked_result(operation.apply(left, right), std::isfinite(left) && std::isfinite(right));
}

std::vector<Expression> read_expressions(const JsonValue& json, Names& names) {
    std::vector<Expression> expressions;
    expressions.reserve(json.one_or_many().size());
    for (const JsonValue& item : json.one_or_many()) expressions.emplace_back(item, names);
    return expressions;
}

std::optional<Expression> optional_expression(const JsonValue& owner, std::string_view key, Names& names) {
    const JsonValue* json = owner.find(key);
    return json != nullptr ? std::optional(Expression(*json, names)) : std::nullopt;
}

Expression expression_or(const JsonValue& owner, std::string_view key, Number absent, Names& names) {
    return optional_expression(owner, key, names).value_or(Expression(absent, owner.place));
}

}  // namespace pdlb::io
