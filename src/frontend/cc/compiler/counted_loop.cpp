#include "frontend/cc/compiler/counted_loop.hpp"

namespace pdlb::cc {
namespace {

/// With the variable bound to `iterator`. Zero if it is not a constant.
long step_in(Scope& scope, const clang::Expr& advance, const std::string& iterator) {
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&advance)) return unary->isIncrementOp() ? 1 : -1;
    const auto& binary = llvm::cast<clang::BinaryOperator>(advance);
    const std::optional<Index> index = index_of(scope, *binary.getRHS());
    const std::optional<isl::pw_aff> value = index ? index->affine(scope.nest.sizes) : std::nullopt;
    if (!value) return 0;
    if (binary.getOpcode() == clang::BO_Assign) return constant_value(value->sub(parameter(iterator))).value_or(0);
    const long sign = binary.getOpcode() == clang::BO_AddAssign   ? 1
                      : binary.getOpcode() == clang::BO_SubAssign ? -1
                                                                  : 0;
    return sign * constant_value(*value).value_or(0);
}

/// The `i--` of `i-- > 0` or of `i--` alone.
const clang::UnaryOperator* decrement_in_test(Scope& scope, const clang::Expr& test) {
    const clang::Expr* counted = test.IgnoreParenImpCasts();
    if (const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(counted)) {
        const std::optional<Index> bound = index_of(scope, *binary->getRHS());
        if (binary->getOpcode() != clang::BO_GT || !bound || bound->text(always()) != "0") return nullptr;
        counted = binary->getLHS()->IgnoreParenImpCasts();
    }
    const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(counted);
    return unary != nullptr && unary->getOpcode() == clang::UO_PostDec ? unary : nullptr;
}

}  // namespace

std::string CountedLoop::name_in(const clang::ForStmt& loop) {
    const clang::VarDecl* variable = setting_in(loop.getInit()).first;
    return variable != nullptr ? variable->getNameAsString() : "";
}

std::optional<CountedLoop> CountedLoop::read(Scope& scope, const clang::ForStmt& loop, const std::string& iterator) {
    const auto [variable, start] = setting_in(loop.getInit());
    if (variable == nullptr || start == nullptr || loop.getCond() == nullptr || variable->getType()->isBooleanType())
        return std::nullopt;
    const std::optional<Index> start_index = index_of(scope, *start);
    std::optional<isl::pw_aff> first = start_index ? start_index->affine(scope.nest.sizes) : std::nullopt;
    const clang::Expr* advance =
        loop.getInc() != nullptr ? loop.getInc()->IgnoreParens() : decrement_in_test(scope, *loop.getCond());
    if (!first || advance == nullptr || variable_of(target_of(*advance)) != variable ||
        changes_in(loop, variable) != 1 + changes_in(*loop.getInit(), variable)) {
        return std::nullopt;
    }

    scope.bindings.forget_changes_in(&loop);
    const isl::pw_aff value = parameter(iterator);
    scope.bindings.bind(variable, Index(value));
    scope.bindings.replaced.insert(variable);
    const long step = step_in(scope, *advance, iterator);
    if (step == 0) return std::nullopt;
    scope.bindings.numbers.at(variable).most =
        most_in(variable->getType(), start_index->most + double(largest_size) * double(std::abs(step)), scope.ast);

    const bool steps_in_test = loop.getInc() == nullptr;
    if (steps_in_test) first = first->sub(constant(1));
    const Condition test =
        steps_in_test ? compared(value, clang::BO_GE, constant(0)) : condition_of(scope, *loop.getCond());
    const isl::pw_aff distance = value.sub(*first).scale(step > 0 ? 1 : -1);
    const isl::set sequence = distance.ge_set(constant(0)).intersect(distance.mod(std::abs(step)).eq_set(constant(0)));

    // The first value at which the test is sure to fail, wherever there is one.
    const isl::set failures = sequence.subtract(test.may_hold).unbind_params(tuple_of("", {iterator}));
    const isl::pw_aff end = step > 0 ? lowest(failures, 0) : highest(failures, 0);
    const isl::set endless = always().subtract(end.domain());
    const isl::set before_end = (step > 0 ? value.lt_set(end) : value.gt_set(end)).unite(endless);
    isl::set passes = sequence.intersect(test.may_hold).coalesce();
    if (!passes.is_subset(before_end)) passes = passes.intersect(before_end).coalesce();
    const isl::set tests = passes.unite(value.eq_set(end)).coalesce();

    const bool is_exact = test.is_exact && !jumps_out(loop.getBody(), clang::Stmt::BreakStmtClass);
    isl::set wraps = start_index->wraps.unite(test.wraps.intersect(tests));
    if (is_exact) wraps = wraps.unite(endless);
    if (steps_in_test) wraps = wraps.unite(first->lt_set(constant(-1)));
    const clang::QualType type = variable->getType();
    if (!steps_in_test && (type->isUnsignedIntegerOrEnumerationType() || scope.ast.getIntWidth(type) < 32)) {
        wraps = wraps.unite(outside_range(value, type, scope.ast).intersect(tests));
    }
    if (is_exact) passes = passes.subtract(endless).coalesce();
    return CountedLoop{
        variable,         *first,       step, tests, passes, is_exact ? std::optional(end) : std::nullopt,
        wraps.coalesce(), steps_in_test};
}

}  // namespace pdlb::cc
