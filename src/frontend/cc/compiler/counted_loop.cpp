#include "frontend/cc/compiler/counted_loop.hpp"

#include <fmt/core.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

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

/// The part of a loop's step that changes a variable which its test names. Null if there is none.
const clang::Expr* advance_of(const clang::ForStmt& loop) {
    const std::vector<const clang::DeclRefExpr*> tested = nodes_in<clang::DeclRefExpr>(loop.getCond());
    for (const clang::Stmt* part : comma_parts(loop.getInc())) {
        const clang::VarDecl* variable = variable_of(target_of(*part));
        if (variable != nullptr && std::ranges::count(tested, variable, variable_of) > 0)
            return llvm::cast<clang::Expr>(part);
    }
    return nullptr;
}

/// The size that `i += size`, `i -= size` or `i = i + size` adds or takes away, and the sign with which it does.
std::optional<std::pair<Index, long>> stride_in(Scope& scope, const clang::Expr& advance,
                                                const clang::VarDecl& variable) {
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&advance))
        return std::pair(Index(constant(1)), unary->isIncrementOp() ? 1L : -1L);
    const auto* binary = llvm::cast<clang::BinaryOperator>(&advance);
    if (binary->getOpcode() == clang::BO_Assign)
        binary = llvm::dyn_cast<clang::BinaryOperator>(binary->getRHS()->IgnoreParens());
    if (binary == nullptr || variable_of(binary->getLHS()) != &variable) return std::nullopt;
    const clang::BinaryOperatorKind kind = binary->getOpcode();
    const bool adds = kind == clang::BO_Add || kind == clang::BO_AddAssign;
    const std::optional<Index> size = index_of(scope, *binary->getRHS());
    if (!size || (!adds && kind != clang::BO_Sub && kind != clang::BO_SubAssign)) return std::nullopt;
    return std::pair(*size, adds ? 1L : -1L);
}

/// For a loop whose start is not affine, or whose step is no constant. Its test must compare the variable with a bound.
std::optional<CountedLoop> read_by_passes(Scope& scope, const clang::ForStmt& loop, const clang::Expr& advance,
                                          const Index& start, const std::string& iterator) {
    const clang::VarDecl& variable = *variable_of(target_of(advance));
    Sizes& sizes = scope.nest.sizes;
    scope.bindings.forget(&variable);
    const auto* test = llvm::dyn_cast<clang::BinaryOperator>(loop.getCond()->IgnoreParens());
    if (test == nullptr || !test->isRelationalOp() || variable_of(test->getLHS()) != &variable ||
        loop.getInc() == nullptr || jumps_out(loop.getBody(), clang::Stmt::BreakStmtClass))
        return std::nullopt;
    const auto stride = stride_in(scope, advance, variable);
    const std::optional<Index> bound = index_of(scope, *test->getRHS());
    const bool rises = test->getOpcode() == clang::BO_LT || test->getOpcode() == clang::BO_LE;
    if (!stride || !bound || rises != (stride->second > 0)) return std::nullopt;
    // Unsigned arithmetic is known not to wrap round only if it is affine, rising, and in 64 bits.
    const auto is_safe = [&](clang::QualType type) {
        const unsigned bits = scope.ast.getIntWidth(type);
        return type->isSignedIntegerType() ? bits >= 32
                                           : bits == 64 && rises && start.affine(sizes) && bound->affine(sizes);
    };
    const bool takes_bound = test->getOpcode() == clang::BO_LE || test->getOpcode() == clang::BO_GE;
    const Index way = bound->plus(start.times(-1)).times(stride->second).plus(Index(constant(takes_bound ? 1 : 0)));
    const std::optional<isl::pw_aff> distance = way.affine(sizes);
    const std::optional<isl::pw_aff> step = stride->first.affine(sizes);
    if (!is_safe(variable.getType()) || !is_safe(test->getLHS()->getType()) || !distance || !step ||
        !sizes.is_fixed(*step) || way.is_narrow || (!constant_value(*step) && !sizes.is_fixed(*distance)) ||
        constant_value(*step).value_or(1) <= 0)
        return std::nullopt;

    isl::set wraps = way.wraps.unite(stride->first.wraps).unite(step->le_set(constant(0)));
    const isl::pw_aff count = constant_value(*step)
                                  ? distance->scale_down(*constant_value(*step)).ceil()
                                  : sizes.derive(fmt::format("{1} > 0 ? ({0} + {1} - 1) / {1} : 0",
                                                             grouped(c_text(*distance)), grouped(c_text(*step))));
    // Arithmetic in another type than the variable's would wrap round on its way to the bound.
    const auto* advancing = llvm::dyn_cast<clang::BinaryOperator>(&advance);
    const auto is_own_type = [&](const clang::Expr& value) {
        return scope.ast.hasSameUnqualifiedType(variable.getType(), value.getType());
    };
    if (!is_own_type(*test->getLHS()) ||
        (advancing != nullptr && !is_own_type(*advancing->getRHS()->IgnoreImpCasts()))) {
        if (!bound->affine(sizes) || !start.affine(sizes)) return std::nullopt;
        wraps = wraps
                    .unite(outside_range(bound->affine(sizes)->add(step->scale(stride->second)), variable.getType(),
                                         scope.ast))
                    .unite(outside_range(*start.affine(sizes), test->getLHS()->getType(), scope.ast));
    }
    const isl::pw_aff pass = parameter(iterator);
    const isl::set passes = pass.ge_set(constant(0)).intersect(pass.lt_set(count));
    CountedLoop form{&variable,
                     target_of(advance),
                     constant(0),
                     1,
                     passes,
                     passes,
                     count.max(constant(0)).coalesce(),
                     wraps.coalesce(),
                     false,
                     std::pair(start, stride->first.times(stride->second))};
    scope.bindings.bind(&variable, form.value_at(pass, sizes));
    scope.bindings.replaced.insert(&variable);
    return form;
}

}  // namespace

Index CountedLoop::value_at(const isl::pw_aff& iterator, Sizes& sizes) const {
    if (!progression) return Index(iterator);
    Index value = progression->first.plus(*Index(iterator).times(progression->second, sizes));
    value.most = progression->first.most + largest_size;
    return value;
}

std::string CountedLoop::name_in(const clang::ForStmt& loop) {
    const clang::Expr* advance = advance_of(loop);
    const clang::VarDecl* variable =
        advance != nullptr ? variable_of(target_of(*advance)) : setting_in(loop.getInit()).first;
    return variable != nullptr ? variable->getNameAsString() : "";
}

bool CountedLoop::has_plain_start(const clang::ForStmt& loop) {
    const auto [variable, start] = setting_in(loop.getInit());
    return variable != nullptr && start != nullptr && variable->getNameAsString() == name_in(loop);
}

std::optional<CountedLoop> CountedLoop::read(Scope& scope, const clang::ForStmt& loop, const std::string& iterator) {
    if (loop.getCond() == nullptr) return std::nullopt;
    const clang::Expr* advance =
        loop.getInc() != nullptr ? advance_of(loop) : decrement_in_test(scope, *loop.getCond());
    const clang::VarDecl* variable = advance != nullptr ? variable_of(target_of(*advance)) : nullptr;
    if (variable == nullptr || !variable->getType()->isIntegerType() || variable->getType()->isBooleanType() ||
        scope.is_addressed(*variable) ||
        changes_in(loop, variable) != 1 + (loop.getInit() != nullptr ? changes_in(*loop.getInit(), variable) : 0))
        return std::nullopt;
    const auto [started, start] = setting_in(loop.getInit());
    const auto known = scope.bindings.numbers.find(variable);
    const std::optional<Index> start_index = has_plain_start(loop)
                                                 ? started == variable ? index_of(scope, *start) : std::nullopt
                                             : known != scope.bindings.numbers.end() ? std::optional(known->second)
                                                                                     : std::nullopt;
    if (!start_index) return std::nullopt;
    std::optional<isl::pw_aff> first = start_index->affine(scope.nest.sizes);

    scope.bindings.forget_changes_in(&loop);
    const isl::pw_aff value = parameter(iterator);
    scope.bindings.bind(variable, Index(value));
    scope.bindings.replaced.insert(variable);
    const long step = step_in(scope, *advance, iterator);
    if (std::abs(step) > INT32_MAX) return std::nullopt;  // It may be an unsigned -1, which steps back.
    if (step == 0 || !first) return read_by_passes(scope, loop, *advance, *start_index, iterator);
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
    return CountedLoop{variable,
                       target_of(*advance),
                       *first,
                       step,
                       tests,
                       passes,
                       is_exact ? std::optional(end) : std::nullopt,
                       wraps.coalesce(),
                       steps_in_test};
}

}  // namespace pdlb::cc
