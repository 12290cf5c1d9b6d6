#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "io/formats/array.hpp"
#include "io/jobfile/json_value.hpp"
#include "io/jobfile/names.hpp"

namespace pdlb::io {

/// Gives an expression's names their values. Errors are thrown.
class Scope {
public:
    virtual ~Scope() = default;

    /// Of a parameter or a loop's variable.
    virtual Number number(Symbol symbol) const = 0;
    virtual const ArrayLayout& layout(std::size_t buffer) const = 0;
    /// Of its file, before any slice is taken.
    virtual std::size_t frames(std::size_t buffer) const = 0;
    virtual Number element(std::size_t buffer, std::size_t index) const = 0;
};

/// Arithmetic as expressions do it. Integers are exact up to 2^64, and fractions are doubles. A product or a quotient
/// of fractions that misses an integer only by rounding, as 0.07 * 100 does, is that integer.
Number exact_sum(Number left, Number right);
Number exact_product(Number left, Number right);

/// A number to be worked out for each job. It never changes, so jobs and threads share it.
class Expression {
public:
    struct Operator {
        std::string_view name;
        /// Of an infix operator, from 1 up; a function or a prefix operator has none.
        int precedence = 0;
        unsigned operands = 2;
        bool keeps_floating = false;                ///< As `is_floating` means it.
        Number (*apply)(Number, Number) = nullptr;  ///< Null for && and ||, which may not need their second operand.
    };

    /// Operands are positions of earlier nodes, and the last node is the root. A lone operand is both.
    struct Node {
        enum class Kind : std::uint8_t { constant, name, size, frames, extent, width, height, element, operation };

        Kind kind = Kind::constant;
        Symbol symbol;
        std::uint32_t left = 0;
        std::uint32_t right = 0;
        const Operator* operation = nullptr;
        Number constant = 0;
        bool is_floating = false;  ///< The constant was typed with a point or an exponent.
    };

    Expression() = default;
    Expression(Number constant, Place place) : constant_(constant), place_(place) {}
    /// From a number, or from text that holds an expression.
    Expression(const JsonValue& json, Names& names);

    /// Each of these fails at the expression's place.
    Number evaluate(const Scope& scope) const;
    /// A non-negative integer.
    std::uint64_t count(const Scope& scope) const;

    /// Whether a number that was typed with a point or an exponent reaches the result, with no rounding on the way.
    bool is_floating(const std::function<bool(Symbol)>& is_floating_name) const;
    bool reads_data() const { return reads_data_; }
    Place place() const { return place_; }

private:
    Number evaluate(std::size_t position, const Scope& scope) const;

    Number constant_ = 0;  // The value, if there are no nodes.
    std::vector<Node> nodes_;
    Place place_;
    bool reads_data_ = false;
    bool is_floating_constant_ = false;
};

/// Whether a number is typed with a point or an exponent.
bool is_floating_literal(std::string_view number);

constexpr int comparison_precedence = 3;
constexpr int power_precedence = 6;
/// An infix operator stands before any shorter one that it starts with.
std::span<const Expression::Operator> expression_operators();

std::vector<Expression::Node> parse_expression(std::string_view text, Place place, Names& names);

/// Reads a list of expressions, or a lone one as a list of one.
std::vector<Expression> read_expressions(const JsonValue& json, Names& names);
/// These read a member of an object that may lack it.
std::optional<Expression> optional_expression(const JsonValue& owner, std::string_view key, Names& names);
Expression expression_or(const JsonValue& owner, std::string_view key, Number absent, Names& names);

inline std::optional<std::uint64_t> count_of(const std::optional<Expression>& expression, const Scope& scope) {
    return expression ? std::optional(expression->count(scope)) : std::nullopt;
}

}  // namespace pdlb::io
