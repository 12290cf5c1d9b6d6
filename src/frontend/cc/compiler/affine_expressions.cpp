#include "frontend/cc/compiler/affine_expressions.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

/// A larger factor belongs to a hash, not to a stride.
constexpr long largest_factor = 1L << 26;
constexpr long largest_constant = 1L << 40;
/// What may be larger is a hash too, and is left for the kernel to compute: the first would wrap round in 64 bits, and
/// the second in 32 at any size that matters.
constexpr double largest_operand = 0x1p62;
constexpr double largest_narrow_operand = 0x1p51;
constexpr std::size_t deepest_inlining = 16;

/// Sums and products wrap alike whether or not their operands have, so a value is checked only where it is used.
class Evaluator {
public:
    explicit Evaluator(Scope& scope) : scope_(scope), ast_(scope.ast) {}

    std::optional<Index> exact(const clang::Expr& expression) {
        std::optional<Index> value = modular(expression);
        if (value && expression.getType()->isUnsignedIntegerOrEnumerationType())
            require_range(*value, expression.getType());
        return value;
    }

    Condition condition(const clang::Expr& given) {
        const clang::Expr& expression = *given.IgnoreParens();
        const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
        if (unary != nullptr && unary->getOpcode() == clang::UO_LNot) return condition(*unary->getSubExpr()).negated();
        const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression);
        if (binary != nullptr && binary->getOpcode() == clang::BO_LAnd)
            return both(condition(*binary->getLHS()), condition(*binary->getRHS()));
        if (binary != nullptr && binary->getOpcode() == clang::BO_LOr) {
            return both(condition(*binary->getLHS()).negated(), condition(*binary->getRHS()).negated()).negated();
        }
        const bool compares = binary != nullptr && binary->isComparisonOp();
        if (compares && binary->getLHS()->getType()->isPointerType() &&
            !(binary->isEqualityOp() && (is_null(*binary->getRHS(), ast_) || is_null(*binary->getLHS(), ast_))))
            return {};
        const std::optional<Operand> left = comparable(compares ? *binary->getLHS() : expression);
        const std::optional<Operand> right = compares ? comparable(*binary->getRHS()) : Operand{constant(0), never()};
        if (!left || !right) return compares ? by_difference(*binary) : Condition{};
        Condition result = compared(left->value, compares ? binary->getOpcode() : clang::BO_NE, right->value);
        result.wraps = left->wraps.unite(right->wraps);
        return result;
    }

    /// None unless the test is exact.
    static std::optional<Index> either(const Condition& test, const std::optional<Index>& yes,
                                       const std::optional<Index>& no) {
        if (!test.is_exact || !yes || !no) return std::nullopt;
        Index chosen = yes->or_else(*no, test.may_hold, test.may_fail);
        chosen.wraps = chosen.wraps.unite(test.wraps).coalesce();
        return chosen;
    }

private:
    struct Operand {
        isl::pw_aff value;
        isl::set wraps;
        double most = largest_size;
    };

    static Condition both(const Condition& first, const Condition& second) {
        return {first.may_hold.intersect(second.may_hold).coalesce(),
                first.may_fail.unite(first.may_hold.intersect(second.may_fail)).coalesce(),
                first.is_exact && second.is_exact, first.wraps.unite(first.may_hold.intersect(second.wraps))};
    }

    static Index from(const isl::pw_aff& value, const isl::set& wraps, double most) {
        Index index(value.coalesce());
        index.wraps = wraps;
        index.most = most;
        return index;
    }

    /// For `i * n + j < i * n + m`, whose sides are not affine alone.
    Condition by_difference(const clang::BinaryOperator& comparison) {
        if (!comparison.getLHS()->getType()->isSignedIntegerType()) return {};
        const std::optional<Index> left = exact(*comparison.getLHS());
        const std::optional<Index> right = left ? exact(*comparison.getRHS()) : std::nullopt;
        if (!right) return {};
        const Index difference = left->plus(right->times(-1));
        const std::optional<isl::pw_aff> value = difference.affine(scope_.nest.sizes);
        if (!value || difference.is_narrow || difference.most > largest_operand) return {};
        Condition result = compared(*value, comparison.getOpcode(), constant(0));
        result.wraps = difference.wraps;
        return result;
    }

    /// Zero if it is null, and one if not.
    std::optional<Operand> presence_of(const clang::Expr& pointer) {
        if (is_null(pointer, ast_)) return Operand{constant(0), never()};
        if (const std::optional<Path> path = scope_.pointer_path_of(pointer))
            return Operand{scope_.size_for(*path), never()};
        const auto bound = scope_.bindings.pointers.find(variable_of(&pointer));
        if (bound == scope_.bindings.pointers.end()) return std::nullopt;
        const Place& place = bound->second;
        if (!place.root) return Operand{constant(0), never()};
        const bool is_object = place.is_path() || (place.root->type->isArrayType() && !place.is_table);
        return is_object ? std::optional(Operand{constant(1), never()}) : std::nullopt;
    }

    void require_range(Index& index, clang::QualType type) {
        if (const std::optional<isl::pw_aff> value = index.affine(scope_.nest.sizes)) {
            index.wraps = index.wraps.unite(outside_range(*value, type, ast_)).coalesce();
        } else if (ast_.getIntWidth(type) < 64) {
            index.is_narrow = true;
        }
    }

    bool is_hash(const Index& index, clang::QualType type) const {
        const bool is_narrow = type->isUnsignedIntegerOrEnumerationType() && ast_.getIntWidth(type) < 64;
        return index.most > (is_narrow ? largest_narrow_operand : largest_operand);
    }

    std::optional<Operand> operand(const clang::Expr& expression) {
        const std::optional<Index> index = exact(expression);
        if (!index || is_hash(*index, expression.getType())) return std::nullopt;
        const std::optional<isl::pw_aff> value = index->affine(scope_.nest.sizes);
        return value ? std::optional(Operand{*value, index->wraps, index->most}) : std::nullopt;
    }

    /// Also takes `i < 1e6`, and a test of whether a pointer is null.
    std::optional<Operand> comparable(const clang::Expr& expression) {
        if (expression.getType()->isPointerType()) return presence_of(expression);
        if (scalar_of(expression.getType(), ast_) != Scalar::f64) return operand(expression);
        llvm::APFloat real(0.0);
        if (expression.EvaluateAsFloat(real, ast_)) {
            const double value = real.convertToDouble();
            const bool is_integer = value == std::floor(value) && std::abs(value) < largest_constant;
            return is_integer ? std::optional(Operand{constant(long(value)), never()}) : std::nullopt;
        }
        const auto* cast = llvm::dyn_cast<clang::CastExpr>(expression.IgnoreParens());
        return cast != nullptr && cast->getCastKind() == clang::CK_IntegralToFloating ? operand(*cast->getSubExpr())
                                                                                      : std::nullopt;
    }

    static std::optional<Index> of_constant(std::optional<long> value) {
        if (!value || *value > largest_constant || *value < -largest_constant) return std::nullopt;
        return from(constant(*value), never(), std::abs(double(*value)));
    }

    std::optional<Index> of_object(const clang::Expr& object) {
        const clang::VarDecl* variable = variable_of(&object);
        if (const auto bound = scope_.bindings.numbers.find(variable); bound != scope_.bindings.numbers.end())
            return bound->second;
        if (const std::optional<long> value = variable != nullptr ? scope_.facts.constant_of(*variable) : std::nullopt)
            return of_constant(value);
        const std::optional<Path> path = scope_.path_of(object);
        if (!path || !scope_.is_fixed(*path)) return std::nullopt;
        return from(scope_.size_for(*path), never(), most_in(object.getType(), largest_size, ast_));
    }

    std::optional<Index> of_cast(const clang::CastExpr& cast) {
        const clang::Expr& inner = *cast.getSubExpr();
        if (cast.getCastKind() == clang::CK_LValueToRValue) return of_object(*inner.IgnoreParens());
        if (cast.getCastKind() == clang::CK_NoOp) return modular(inner);
        if (cast.getCastKind() != clang::CK_IntegralCast) return std::nullopt;
        const unsigned from_bits = ast_.getIntWidth(inner.getType());
        const unsigned to_bits = ast_.getIntWidth(cast.getType());
        if (to_bits > from_bits) return exact(inner);
        if (to_bits < 32) return std::nullopt;  // It is meant to wrap.
        std::optional<Index> value = modular(inner);
        const bool keeps_value = from_bits == to_bits && inner.getType()->isSignedIntegerOrEnumerationType();
        if (value && cast.getType()->isSignedIntegerOrEnumerationType() && !keeps_value)
            require_range(*value, cast.getType());
        return value;
    }

    std::optional<Index> of_product(const clang::BinaryOperator& product) {
        const std::optional<Index> left = modular(*product.getLHS());
        const std::optional<Index> right = left ? modular(*product.getRHS()) : std::nullopt;
        if (!right) return std::nullopt;
        for (const Index& factor : {*left, *right}) {
            if (std::abs(constant_value(factor.terms().at({})).value_or(0)) > largest_factor) return std::nullopt;
        }
        return left->times(*right, scope_.nest.sizes);
    }

    std::optional<Index> of_quotient(const clang::BinaryOperator& binary) {
        const std::optional<Operand> left = operand(*binary.getLHS());
        const std::optional<Operand> right = left ? operand(*binary.getRHS()) : std::nullopt;
        if (!right) return std::nullopt;
        const isl::set wraps = left->wraps.unite(right->wraps);
        const clang::BinaryOperatorKind kind = binary.getOpcode();
        const long number = constant_value(right->value).value_or(-1);
        if (kind == clang::BO_Div && number > 0) return from(left->value.tdiv_q(right->value), wraps, left->most);
        if (kind == clang::BO_Rem && number > 0) return from(left->value.tdiv_r(right->value), wraps, right->most);
        if (kind == clang::BO_Shl && number >= 0 && number <= 26)
            return from(left->value.scale(1L << number), wraps, std::ldexp(left->most, int(number)));
        if (kind == clang::BO_Shr && number >= 0 && number <= 40)
            return from(left->value.scale_down(1L << number).floor(), wraps, left->most);
        if (kind == clang::BO_And && number >= 0 && std::has_single_bit(std::uint64_t(number) + 1))
            return from(left->value.mod(number + 1), wraps, right->most);

        Sizes& sizes = scope_.nest.sizes;
        if (!sizes.is_fixed(left->value) || !sizes.is_fixed(right->value)) return std::nullopt;
        // A size is worked out before the nest, even if the program would never have come to it.
        const std::string second = grouped(c_text(right->value));
        const std::string whole =
            fmt::format("(long){} {} {}", grouped(c_text(left->value)), binary.getOpcodeStr().str(), second);
        const std::string is_defined =
            binary.isShiftOp() ? fmt::format("{0} >= 0 && {0} < 63", second) : second + " != 0";
        return from(sizes.derive(kind == clang::BO_And ? whole : fmt::format("{} ? {} : 0", is_defined, whole)), wraps,
                    most_in(binary.getType(), largest_size, ast_));
    }

    std::optional<Index> of_binary(const clang::BinaryOperator& binary) {
        switch (binary.getOpcode()) {
            case clang::BO_Add:
            case clang::BO_Sub: {
                const std::optional<Index> left = modular(*binary.getLHS());
                const std::optional<Index> right = left ? modular(*binary.getRHS()) : std::nullopt;
                return right ? std::optional(left->plus(right->times(binary.getOpcode() == clang::BO_Add ? 1 : -1)))
                             : std::nullopt;
            }
            case clang::BO_Mul:
                return of_product(binary);
            case clang::BO_Shl: {
                // GCC lets a signed shift wrap round.
                std::optional<Index> shifted = of_quotient(binary);
                if (shifted && binary.getType()->isSignedIntegerType()) require_range(*shifted, binary.getType());
                return shifted;
            }
            case clang::BO_Div:
            case clang::BO_Rem:
            case clang::BO_Shr:
            case clang::BO_And:
                return of_quotient(binary);
            default:
                if (!binary.isComparisonOp() && !binary.isLogicalOp()) return std::nullopt;
                return either(condition(binary), of_constant(1), of_constant(0));
        }
    }

    /// Of a function whose arguments are bound.
    std::optional<Index> of_body(const clang::Stmt& body) {
        if (const clang::Expr* value = returned_by(&body)) return exact(*value);
        const std::optional<Alternatives> choice = alternatives_in(body);
        return choice ? of_alternatives(*choice) : std::nullopt;
    }

    std::optional<Index> branch(const clang::Expr& expression) {
        std::optional<Index> value = exact(expression);
        return value && !is_hash(*value, expression.getType()) ? value : std::nullopt;
    }

    std::optional<Index> of_alternatives(const Alternatives& choice) {
        const Condition test = condition(*choice.test);
        return test.is_exact ? either(test, branch(*choice.yes), branch(*choice.no)) : std::nullopt;
    }

    /// `abs`, and functions of one `return`, such as the user's own `min` or `index`.
    std::optional<Index> of_call(const clang::CallExpr& call) {
        const clang::FunctionDecl* callee = call.getDirectCallee();
        const clang::FunctionDecl* definition = definition_of(call);
        if (definition == nullptr) {
            const bool is_abs = callee != nullptr && callee->getBuiltinID() != 0 && !callee->isDefined() &&
                                (callee->getName() == "abs" || callee->getName() == "labs");
            const std::optional<Operand> value = is_abs ? operand(*call.getArg(0)) : std::nullopt;
            return value ? std::optional(from(value->value.max(value->value.neg()), value->wraps, value->most))
                         : std::nullopt;
        }
        if (!definition->hasWrittenPrototype() || scope_.inlined.size() >= deepest_inlining ||
            !(returned_by(definition->getBody()) != nullptr || alternatives_in(*definition->getBody())))
            return std::nullopt;
        Bindings inner = scope_.bindings;
        for (unsigned position = 0; position < call.getNumArgs(); ++position) {
            const std::optional<Index> argument = exact(*call.getArg(position));
            if (!argument) return std::nullopt;
            inner.bind(definition->getParamDecl(position), *argument);
        }
        std::swap(scope_.bindings, inner);
        scope_.inlined.push_back(definition);
        std::optional<Index> result = of_body(*definition->getBody());
        scope_.inlined.pop_back();
        std::swap(scope_.bindings, inner);
        return result;
    }

    /// Right up to a multiple of the type's range.
    std::optional<Index> modular(const clang::Expr& given) {
        const clang::Expr& expression = *given.IgnoreParens();
        if (!expression.getType()->isIntegerType() || !scalar_of(expression.getType(), ast_)) return std::nullopt;
        if (clang::Expr::EvalResult result; expression.EvaluateAsInt(result, ast_)) {
            const llvm::APSInt& value = result.Val.getInt();
            return of_constant(value.getBitWidth() == 64 ? value.getSExtValue() : value.getExtValue());
        }
        if (const long bytes = sizeof_value(expression, ast_)) return of_constant(bytes);
        if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&expression)) return of_cast(*cast);
        if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&expression)) return of_binary(*binary);
        if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&expression)) return of_call(*call);
        if (llvm::isa<clang::ConditionalOperator>(expression)) return of_alternatives(*alternatives_in(expression));
        const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression);
        if (unary == nullptr || (unary->getOpcode() != clang::UO_Minus && unary->getOpcode() != clang::UO_Plus))
            return std::nullopt;
        const std::optional<Index> value = modular(*unary->getSubExpr());
        return value ? std::optional(value->times(unary->getOpcode() == clang::UO_Minus ? -1 : 1)) : std::nullopt;
    }

    Scope& scope_;
    clang::ASTContext& ast_;
};

}  // namespace

std::optional<Index> index_of(Scope& scope, const clang::Expr& expression) {
    return Evaluator(scope).exact(expression);
}

double most_in(clang::QualType type, double otherwise, const clang::ASTContext& ast) {
    const unsigned bits = ast.getIntWidth(type);
    return bits < 64 ? std::ldexp(1.0, int(bits)) : otherwise;
}

void bind_by_branch(Scope& scope, const Condition& test, const Bindings& yes, const Bindings& no) {
    for (const auto& [variable, first] : yes.numbers) {
        const auto second = no.numbers.find(variable);
        if (second == no.numbers.end() || scope.bindings.numbers.contains(variable)) continue;
        if (const std::optional<Index> either = Evaluator::either(test, first, second->second))
            scope.bindings.bind(variable, *either);
    }
    for (const auto& [variable, first] : yes.intervals) {
        const auto second = no.intervals.find(variable);
        if (second == no.intervals.end() || scope.bindings.intervals.contains(variable)) continue;
        // A branch that a call's sizes rule out then adds nothing.
        const auto only_in = [&](const Interval& interval, const isl::set& where) {
            return test.is_exact ? interval.with(Interval::Kind::sum, Interval::of_index(Index(constant(0)), where))
                                 : interval;
        };
        scope.bindings.intervals.emplace(
            variable, only_in(first, test.may_hold).with(Interval::Kind::hull, only_in(second->second, test.may_fail)));
    }
}

isl::set outside_range(const isl::pw_aff& value, clang::QualType type, const clang::ASTContext& ast) {
    const unsigned bits = ast.getIntWidth(type);
    const bool is_signed = type->isSignedIntegerOrEnumerationType();
    if (bits == 64) return is_signed ? never() : value.lt_set(constant(0));  // `largest_operand` guards the top.
    const long count = 1L << bits;
    const long least = is_signed ? -count / 2 : 0;
    return value.lt_set(constant(least)).unite(value.ge_set(constant(least + count)));
}

Condition compared(const isl::pw_aff& left, clang::BinaryOperatorKind comparison, const isl::pw_aff& right) {
    switch (comparison) {
        case clang::BO_LT:
            return {left.lt_set(right).coalesce(), left.ge_set(right).coalesce(), true};
        case clang::BO_GT:
            return {left.gt_set(right).coalesce(), left.le_set(right).coalesce(), true};
        case clang::BO_EQ:
            return {left.eq_set(right).coalesce(), left.ne_set(right).coalesce(), true};
        default:
            return compared(left, clang::BinaryOperator::negateComparisonOp(comparison), right).negated();
    }
}

Condition condition_of(Scope& scope, const clang::Expr& expression) {
    return Evaluator(scope).condition(expression);
}

}  // namespace pdlb::cc
