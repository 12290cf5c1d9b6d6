#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "io/formats/value.hpp"
#include "io/jobfile/expression.hpp"
#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

using NodeKind = Expression::Node::Kind;

/// A function or a prefix operator; null if there is none of that name.
const Expression::Operator* function_named(std::string_view name) {
    for (const Expression::Operator& known : expression_operators()) {
        if (known.precedence == 0 && known.name == name) return &known;
    }
    return nullptr;
}

/// Precedence climbing. Each function returns the position of the node that it made.
class ExpressionParser {
public:
    ExpressionParser(std::string_view text, Place place, Names& names)
        : text_(text), rest_(text), place_(place), names_(names) {}

    std::vector<Expression::Node> parse() {
        infix(0);
        if (!rest().empty()) fail_here("an operator");
        return std::move(nodes_);
    }

private:
    [[noreturn]] void fail(std::string_view message) const {
        place_.fail(fmt::format("in \"{}\": {}", text_.substr(0, 200), message));
    }

    [[noreturn]] void fail_here(std::string_view wanted) {
        std::string_view advice;
        if (rest().starts_with('{')) advice = ": in an expression, write a parameter's name with no braces";
        if (rest().starts_with('=')) advice = ": compare with ==";
        if (rest().starts_with('*') || rest().starts_with('<')) advice = ": write a power as 2^10";
        if (rest().starts_with('/')) advice = R"(: divide with floor(a / b), or write text as {"text": "..."})";
        if (rest().starts_with(',')) advice = ": write numbers with a decimal point and no separators of thousands";
        const std::string found = rest().empty() ? "the end" : fmt::format("'{}'", rest().substr(0, 20));
        fail(fmt::format("expected {} at {}{}", wanted, found, advice));
    }

    void check_depth(std::size_t depth) const {
        if (depth > max_expression_depth)
            fail(fmt::format("it nests deeper than the limit of {}", max_expression_depth));
    }

    std::string_view rest() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        return rest_;
    }

    std::string_view advance(std::size_t length) {
        const std::string_view taken = rest_.substr(0, length);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    bool take(std::string_view token) { return rest().starts_with(token) && !advance(token.size()).empty(); }

    void expect(std::string_view token) {
        if (!take(token)) fail_here(fmt::format("'{}'", token));
    }

    std::uint32_t add(const Expression::Node& node) {
        const std::size_t depth =
            node.kind >= NodeKind::element ? std::max(depths_[node.left], depths_[node.right]) + 1 : 1;
        check_depth(depth);
        depths_.push_back(depth);
        nodes_.push_back(node);
        return std::uint32_t(nodes_.size() - 1);
    }

    std::uint32_t add(const Expression::Operator* operation, std::uint32_t left,
                      std::optional<std::uint32_t> right = {}) {
        return add({NodeKind::operation, {}, left, right.value_or(left), operation});
    }

    std::uint32_t infix(int lowest_precedence) {
        check_depth(++nesting_);
        std::uint32_t left = prefix();
        for (bool compared = false;;) {
            const auto operators = expression_operators();
            const auto found = std::ranges::find_if(operators, [next = rest()](const Expression::Operator& known) {
                return known.precedence > 0 && next.starts_with(known.name);
            });
            if (found == operators.end() || found->precedence < lowest_precedence) break;
            if (found->precedence == comparison_precedence && std::exchange(compared, true)) {
                fail("comparisons cannot be chained: join them with &&");
            }
            advance(found->name.size());
            left = add(&*found, left, infix(std::min(found->precedence + 1, power_precedence)));
        }
        --nesting_;
        return left;
    }

    std::uint32_t prefix() {
        if (take("-")) return add(function_named("-"), infix(power_precedence));
        if (take("!")) return add(function_named("!"), infix(power_precedence));
        if (take("+")) return infix(power_precedence);
        if (take("(")) {
            const std::uint32_t inner = infix(0);
            expect(")");
            return inner;
        }
        const std::string_view name = advance(name_length(rest()));
        if (name.empty()) return literal();
        return take("(") ? call(name) : named(name);
    }

    std::uint32_t literal() {
        const bool hex = rest_.starts_with("0x") || rest_.starts_with("0X");
        double ignored = 0;
        const char* end = std::from_chars(rest_.data() + (hex ? 2 : 0), rest_.data() + rest_.size(), ignored,
                                          hex ? std::chars_format::hex : std::chars_format::general)
                              .ptr;
        const auto length = std::size_t(end - rest_.data());
        const auto number = parse_number(rest_.substr(0, length));
        if (!number) fail_here("a number or a name");
        return add({.constant = *number, .is_floating = is_floating_literal(advance(length))});
    }

    std::uint32_t call(std::string_view name) {
        const Expression::Operator* function = function_named(name);
        if (function == nullptr) {
            std::vector<std::string> known;
            for (const Expression::Operator& each : expression_operators()) {
                if (name_length(each.name) > 0) known.emplace_back(each.name);
            }
            fail(fmt::format("unknown function '{}': there are {}", name, join(known)));
        }
        std::uint32_t result = infix(0);
        if (function->operands == 1) {
            result = add(function, result);
        } else {
            expect(",");
            do {
                result = add(function, result, infix(0));
            } while (name != "roundup" && take(","));
        }
        expect(")");
        return result;
    }

    std::uint32_t named(std::string_view name) {
        if ((name == "inf" || name == "nan") && !names_.find(name)) return add({.constant = *parse_number(name)});
        const Symbol symbol = names_.mention(name, place_);
        if (symbol.kind != Symbol::Kind::buffer) return add({NodeKind::name, symbol});
        if (take(".")) return property(symbol, advance(name_length(rest())));
        if (!take("[")) fail(fmt::format("'{0}' is a buffer, not a number: use {0}.size or {0}[0]", name));
        if (!names_.in_steps) fail("a buffer's elements can be read only in steps");
        const std::uint32_t index = infix(0);
        expect("]");
        return add({NodeKind::element, symbol, index, index});
    }

    std::uint32_t property(Symbol buffer, std::string_view name) {
        if (name == "size") return add({NodeKind::size, buffer});
        if (name == "frames") return add({NodeKind::frames, names_.narrow_to_file()});
        if (name == "width") return add({NodeKind::width, buffer});
        if (name == "height") return add({NodeKind::height, buffer});
        for (std::uint32_t axis = 0; axis < max_dimensions; ++axis) {
            if (name == fmt::format("dim{}", axis)) return add({NodeKind::extent, buffer, axis});
        }
        fail(fmt::format("a buffer has no '{}': use size, dim0, dim1 and so on, width, height or frames", name));
    }

    std::string_view text_;
    std::string_view rest_;
    Place place_;
    Names& names_;
    std::vector<Expression::Node> nodes_;
    std::vector<std::size_t> depths_;
    std::size_t nesting_ = 0;
};

}  // namespace

std::vector<Expression::Node> parse_expression(std::string_view text, Place place, Names& names) {
    return ExpressionParser(text, place, names).parse();
}

}  // namespace pdlb::io
