#include "frontend/cc/compiler/intervals.hpp"

#include <cmath>

#include "frontend/cc/compiler/callees.hpp"

namespace pdlb::cc {
namespace {

using Kind = Interval::Kind;

constexpr double most_top_bits = 0x1p24;

std::optional<double> constant_of(const clang::Expr& expression, const clang::ASTContext& ast) {
    clang::Expr::EvalResult result;
    if (!scalar_of(expression.getType(), ast) || !expression.isPRValue() || !expression.EvaluateAsRValue(result, ast))
        return std::nullopt;
    if (result.Val.isInt()) return result.Val.getInt().roundToDouble(result.Val.getInt().isSigned());
    const bool is_number = result.Val.isFloat() && result.Val.getFloat().isFinite();
    return is_number ? std::optional(result.Val.getFloat().convertToDouble()) : std::nullopt;
}

/// The program rounds otherwise than the bounds do, which must not make them one too small.
Interval with_slack(const Interval& interval) {
    constexpr double slack = 1e-6;
    return interval.with(Kind::product, Interval::between(1 - slack, 1 + slack));
}

/// 1 if it adds to its target, -1 if it takes away, and otherwise 0.
int direction_of(const clang::Expr& change) {
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&change)) return unary->isIncrementOp() ? 1 : -1;
    const auto* binary = llvm::cast<clang::BinaryOperator>(&change);
    if (binary->getOpcode() == clang::BO_Assign) {
        binary = llvm::dyn_cast<clang::BinaryOperator>(binary->getRHS()->IgnoreParenImpCasts());
        if (binary == nullptr || variable_of(binary->getLHS()) != variable_of(target_of(change))) return 0;
    }
    const clang::BinaryOperatorKind kind = binary->getOpcode();
    return kind == clang::BO_Add || kind == clang::BO_AddAssign   ? 1
           : kind == clang::BO_Sub || kind == clang::BO_SubAssign ? -1
                                                                  : 0;
}

/// A variable that a loop sets by halving something, and the two that it then moves there or next to it.
struct Bisection {
    const clang::VarDecl* middle;
    std::vector<const clang::VarDecl*> ends;
};

std::vector<Bisection> bisections_in(const clang::Stmt& loop, const clang::ASTContext& ast) {
    const auto halves = [&](const clang::BinaryOperator* binary) {
        const clang::BinaryOperatorKind kind = binary->getOpcode();
        return (kind == clang::BO_Div || kind == clang::BO_Shr) &&
               constant_of(*binary->getRHS(), ast) == (kind == clang::BO_Div ? 2 : 1);
    };
    std::vector<std::pair<const clang::VarDecl*, const clang::Expr*>> settings;
    for (const auto* binary : nodes_in<clang::BinaryOperator>(&loop)) settings.push_back(setting_in(binary));
    for (const clang::VarDecl* variable : declared_in(&loop)) settings.emplace_back(variable, variable->getInit());
    std::erase_if(settings, [](const auto& each) { return each.first == nullptr || each.second == nullptr; });

    const std::vector<const clang::DeclRefExpr*> names = nodes_in<clang::DeclRefExpr>(&loop);
    std::vector<Bisection> found;
    for (const auto& [middle, value] : settings) {
        if (!middle->getType()->isIntegerType() || std::ranges::none_of(nodes_in<clang::BinaryOperator>(value), halves))
            continue;
        std::vector<const clang::VarDecl*> ends;
        for (const auto& [end, moved] : settings) {
            const auto* next = llvm::dyn_cast<clang::BinaryOperator>(moved->IgnoreParenImpCasts());
            const bool is_next = next != nullptr && next->isAdditiveOp() && constant_of(*next->getRHS(), ast) == 1;
            // One that only takes the result is never read in the loop.
            const bool is_read = std::ranges::count(names, end, variable_of) > changes_in(loop, end);
            if (variable_of(is_next ? next->getLHS() : moved) == middle && is_read &&
                std::ranges::count(ends, end) == 0)
                ends.push_back(end);
        }
        if (ends.size() == 2) found.push_back({middle, ends});
    }
    return found;
}

}  // namespace

void IntervalFinder::note(const clang::Expr& expression, const Interval& interval) {
    noted_.insert_or_assign(&expression, interval);
}

Interval IntervalFinder::of_cast(const clang::CastExpr& cast) const {
    const std::optional<Scalar> type = scalar_of(cast.getType(), scope_.ast);
    if (cast.getType()->isBooleanType()) return Interval::between(0, 1);
    Interval value = of(*cast.getSubExpr());
    if (cast.getCastKind() == clang::CK_FloatingToIntegral) value = with_slack(value).with(Kind::truncated);
    const bool narrows = type && size_of(*type) <= 2 && cast.getCastKind() != clang::CK_LValueToRValue;
    return narrows ? value.with(Kind::wrapped, Interval::of_type(*type)) : value;
}

Interval IntervalFinder::of_binary(const clang::BinaryOperator& binary) const {
    if (binary.isComparisonOp() || binary.isLogicalOp()) return Interval::between(0, 1);
    const clang::BinaryOperatorKind kind = binary.isCompoundAssignmentOp()
                                               ? clang::BinaryOperator::getOpForCompoundAssignment(binary.getOpcode())
                                               : binary.getOpcode();
    Interval right = of(*binary.getRHS());
    if (kind == clang::BO_Assign || kind == clang::BO_Comma) return right;
    const Interval left = of(*binary.getLHS());
    const std::optional<double> shift = constant_of(*binary.getRHS(), scope_.ast);
    const Interval power = Interval::exactly(std::exp2(shift.value_or(0)));
    const bool is_unsigned = binary.getType()->isUnsignedIntegerType();
    switch (kind) {
        case clang::BO_Add:
            return left.with(Kind::sum, right);
        case clang::BO_Sub:
            return left.with(Kind::difference, right);
        case clang::BO_Mul:
            return left.with(Kind::product, right);
        case clang::BO_Div:
            return binary.getType()->isIntegerType() ? left.with(Kind::quotient, right).with(Kind::truncated)
                                                     : left.with(Kind::quotient, right);
        case clang::BO_Rem:
            return (is_unsigned ? Interval::between(0, HUGE_VAL) : left).with(Kind::remainder, right);
        case clang::BO_And:
            return left.with(Kind::mask, right);
        case clang::BO_Shl:
            return shift ? left.with(Kind::product, power) : Interval();
        case clang::BO_Shr: {
            if (!shift) return left.with(Kind::hull, Interval::exactly(0));
            // The top bits of a hash are bounded, whatever it is.
            const double top = std::exp2(scope_.ast.getIntWidth(binary.getType()) - *shift) - 1;
            const Interval shifted = left.with(Kind::quotient, power).with(Kind::floor);
            return is_unsigned && top < most_top_bits
                       ? shifted.with(Kind::least, Interval::exactly(top)).with(Kind::hull, Interval::exactly(0))
                       : shifted;
        }
        default:
            return left.with(Kind::bits, right);
    }
}

Interval IntervalFinder::of_choice(const clang::ConditionalOperator& choice) const {
    const auto* test = llvm::dyn_cast<clang::BinaryOperator>(choice.getCond()->IgnoreParenImpCasts());
    const auto side = [&](const clang::Expr& value, bool outcome) {
        Interval interval = of(value);
        if (test == nullptr || !test->isRelationalOp()) return interval;
        const bool is_less = (test->getOpcode() == clang::BO_LT || test->getOpcode() == clang::BO_LE) == outcome;
        const std::string text = scope_.spelling(*value.IgnoreParenImpCasts());
        if (text == scope_.spelling(*test->getLHS()->IgnoreParenImpCasts()))
            return interval.with(is_less ? Kind::least : Kind::greatest, of(*test->getRHS()));
        if (text == scope_.spelling(*test->getRHS()->IgnoreParenImpCasts()))
            return interval.with(is_less ? Kind::greatest : Kind::least, of(*test->getLHS()));
        return interval;
    };
    return side(*choice.getTrueExpr(), true).with(Kind::hull, side(*choice.getFalseExpr(), false));
}

Interval IntervalFinder::of_call(const clang::CallExpr& call) const {
    if (call.getDirectCallee() == nullptr || call.getNumArgs() == 0 || definition_of(call) != nullptr) return {};
    const std::string name = call.getDirectCallee()->getNameAsString();
    const auto is = [&](std::string_view stem) { return name.find(stem) != std::string::npos; };
    const Interval first = of(*call.getArg(0));
    if (is("floor")) return with_slack(first).with(Kind::floor);
    if (is("ceil")) return with_slack(first).negated().with(Kind::floor).negated();
    if (is("round") || is("rint")) return with_slack(first).with(Kind::sum, Interval::exactly(0.5)).with(Kind::floor);
    if (is("trunc")) return with_slack(first).with(Kind::truncated);
    if (is("abs")) return first.with(Kind::greatest, first.negated()).from(0);
    if (is("sqrt")) return first.with(Kind::root);
    if (is("fmin") || is("fmax")) return first.with(is("fmin") ? Kind::least : Kind::greatest, of(*call.getArg(1)));
    const bool is_wave = name == "sin" || name == "cos" || name == "sinf" || name == "cosf" || is("tanh");
    return is_wave ? Interval::between(-1, 1) : Interval();
}

Interval IntervalFinder::of(const clang::Expr& expression) const {
    const clang::Expr& plain = *expression.IgnoreParens();
    if (const std::optional<double> number = constant_of(plain, scope_.ast)) return Interval::exactly(*number);
    if (const auto found = noted_.find(&plain); found != noted_.end()) return found->second;
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&plain)) return of_cast(*cast);
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&plain)) return of_binary(*binary);
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&plain)) return of_choice(*choice);
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&plain)) return of_call(*call);
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&plain);
    if (unary == nullptr) return {};
    Interval operand = of(*unary->getSubExpr());
    if (unary->getOpcode() == clang::UO_LNot) return Interval::between(0, 1);
    if (unary->getOpcode() == clang::UO_Minus) return operand.negated();
    if (unary->isPrefix()) return operand.with(Kind::sum, Interval::exactly(direction_of(*unary)));
    return unary->getOpcode() == clang::UO_Not ? Interval() : operand;
}

Interval IntervalFinder::of_target_after(const clang::Expr& change) const {
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&change);
    Interval value = of(change);
    if (unary != nullptr && unary->isPostfix()) value = value.with(Kind::sum, Interval::exactly(direction_of(change)));
    const Scalar type = scope_.scalar(*target_of(change));
    return size_of(type) <= 2 ? value.with(Kind::wrapped, Interval::of_type(type)) : value;
}

void IntervalFinder::narrow(const clang::Expr& side, clang::BinaryOperatorKind comparison, const clang::Expr& other) {
    const clang::VarDecl* variable = variable_of(&side);
    if (variable == nullptr || comparison == clang::BO_NE || scope_.is_addressed(*variable)) return;
    const bool is_strict =
        (comparison == clang::BO_LT || comparison == clang::BO_GT) && side.getType()->isIntegerType();
    const double gap = is_strict ? 1 : 0;
    const Interval allowed = comparison == clang::BO_EQ ? Interval::exactly(0)
                             : comparison == clang::BO_LT || comparison == clang::BO_LE
                                 ? Interval::between(-HUGE_VAL, -gap)
                                 : Interval::between(gap, HUGE_VAL);
    const auto known = scope_.bindings.intervals.find(variable);
    Interval interval = (known != scope_.bindings.intervals.end() ? known->second : of(side))
                            .with(Kind::meet, of(other).with(Kind::sum, allowed));
    if (side.getType()->isUnsignedIntegerType()) interval = interval.from(0);
    scope_.bindings.intervals.insert_or_assign(variable, interval);
}

void IntervalFinder::assume(const clang::Expr& test, bool outcome) {
    const clang::Expr& plain = *test.IgnoreParenImpCasts();
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&plain);
    if (unary != nullptr && unary->getOpcode() == clang::UO_LNot) return assume(*unary->getSubExpr(), !outcome);
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&plain);
    if (binary != nullptr && binary->getOpcode() == (outcome ? clang::BO_LAnd : clang::BO_LOr)) {
        assume(*binary->getLHS(), outcome);
        assume(*binary->getRHS(), outcome);
    }
    if (binary == nullptr || !binary->isComparisonOp() || !binary->getLHS()->getType()->isRealType() ||
        !targets_in(binary).empty())
        return;
    const clang::BinaryOperatorKind kind =
        outcome ? binary->getOpcode() : clang::BinaryOperator::negateComparisonOp(binary->getOpcode());
    narrow(*binary->getLHS(), kind, *binary->getRHS());
    narrow(*binary->getRHS(), clang::BinaryOperator::reverseComparisonOp(kind), *binary->getLHS());
}

void give_value(Scope& scope, const clang::VarDecl& variable, const Interval& given) {
    const auto limits = scope.midpoints.find(&variable);
    const Interval interval = limits != scope.midpoints.end() ? limits->second : given;
    scope.bindings.intervals.insert_or_assign(&variable, interval);
    scope.given_values.emplace_back(&variable, interval);
}

void RepeatedChanges::bind_bisections() const {
    for (const auto& [middle, ends] : bisections_in(node_, scope_.ast)) {
        const auto is_known = [&](const clang::VarDecl* end) { return before_.contains(end); };
        if (!std::ranges::all_of(ends, is_known)) continue;
        const Interval between = before_.at(ends[0]).with(Kind::hull, before_.at(ends[1]));
        scope_.midpoints.insert_or_assign(middle, between);
        for (const clang::VarDecl* end : ends) scope_.bindings.intervals.insert_or_assign(end, between);
    }
}

void RepeatedChanges::bind_inside() const {
    bind_bisections();
    const auto* counted = llvm::dyn_cast<clang::ForStmt>(&node_);
    const std::vector<const clang::Expr*> start =
        counted != nullptr ? nodes_in<clang::Expr>(counted->getInit()) : std::vector<const clang::Expr*>{};
    std::map<const clang::VarDecl*, int> directions;
    for (const clang::Expr* node : nodes_in<clang::Expr>(&node_)) {
        const clang::VarDecl* variable = variable_of(target_of(*node));
        if (variable == nullptr || std::ranges::count(start, node) > 0) continue;
        const int direction = direction_of(*node);
        if (directions.emplace(variable, direction).first->second != direction) directions[variable] = 0;
    }
    for (const auto& [variable, direction] : directions) {
        if (direction == 0 || !before_.contains(variable) || scope_.bindings.replaced.contains(variable)) continue;
        const Interval steps = direction > 0 ? Interval::between(0, HUGE_VAL) : Interval::between(-HUGE_VAL, 0);
        scope_.bindings.intervals.insert_or_assign(variable, before_.at(variable).with(Kind::sum, steps));
    }
}

void RepeatedChanges::bind_afterwards() const {
    scope_.midpoints = midpoints_;
    std::map<const clang::VarDecl*, Interval> all;
    for (std::size_t at = first_value_; at < scope_.given_values.size(); ++at) {
        const auto& [variable, interval] = scope_.given_values[at];
        const auto so_far = all.emplace(variable, before_.contains(variable) ? before_.at(variable) : interval).first;
        so_far->second = so_far->second.with(Kind::hull, interval);
    }
    for (const auto& [variable, interval] : all) scope_.bindings.intervals.insert_or_assign(variable, interval);
}

}  // namespace pdlb::cc
