#include "frontend/cc/compiler/inductions.hpp"

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/places.hpp"
#include "frontend/cc/compiler/sums.hpp"

namespace pdlb::cc {
namespace {

void bind_moved(Scope& scope, const Bindings& from, const clang::VarDecl& variable, const Index& by) {
    if (variable.getType()->isPointerType()) {
        const Place start = from.pointers.at(&variable);
        if (start.subscripts.empty()) throw Unfit("it moves a pointer to something that is no array");
        scope.bindings.bind(&variable,
                            PlaceFinder(scope, nullptr).moved(start, by, variable.getType()->getPointeeType()));
        return;
    }
    scope.bindings.bind(&variable, from.numbers.at(&variable).plus(by));
    scope.bindings.intervals.erase(&variable);
}

/// Binds the integers that a loop's start sets, without writing it.
void bind_settings(Scope& scope, const clang::Stmt& start) {
    std::vector<std::pair<const clang::VarDecl*, const clang::Expr*>> settings;
    std::ranges::transform(comma_parts(&start), std::back_inserter(settings), setting_in);
    for (const clang::VarDecl* variable : declared_in(&start)) settings.emplace_back(variable, variable->getInit());
    scope.bindings.forget_changes_in(&start);
    for (const auto& [variable, value] : settings) {
        if (value == nullptr || variable == nullptr || changes_in(start, variable) > 1) continue;
        if (const std::optional<Index> index = index_of(scope, *value)) scope.bindings.bind(variable, *index);
    }
}

}  // namespace

std::optional<Stepping> Stepping::in(Scope& scope, const clang::Expr& expression) {
    const clang::VarDecl* variable = variable_of(target_of(expression));
    if (variable == nullptr) return std::nullopt;
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&expression))
        return Stepping{variable, Index(constant(unary->isIncrementOp() ? 1 : -1)), unary->isPostfix()};
    const auto& binary = llvm::cast<clang::BinaryOperator>(expression);
    const bool adds = binary.getOpcode() == clang::BO_AddAssign;
    const std::optional<Index> size =
        adds || binary.getOpcode() == clang::BO_SubAssign ? index_of(scope, *binary.getRHS()) : std::nullopt;
    if (!size) return std::nullopt;
    // A sum in a wider or an unsigned type may be cut to fit the variable, which is no overflow.
    if (variable->getType()->isSignedIntegerType() &&
        !scope.ast.hasSameUnqualifiedType(variable->getType(), binary.getRHS()->getType()))
        return std::nullopt;
    return Stepping{variable, size->times(adds ? 1 : -1), false};
}

void Stepping::apply(Scope& scope) const {
    bind_moved(scope, scope.bindings, *variable, by);
}

void bind_entry_values(Scope& scope, const Region& region) {
    std::map<const clang::VarDecl*, bool> is_only_stepped;
    std::vector<const clang::Expr*> names;
    for (const clang::Stmt* statement : region) {
        for (const clang::Expr* node : nodes_in<clang::Expr>(statement)) {
            const clang::VarDecl* variable = variable_of(target_of(*node));
            if (variable == nullptr || scope.is_local(*variable) || scope.is_addressed(*variable)) continue;
            const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(node);
            const auto [entry, is_new] = is_only_stepped.emplace(variable, true);
            entry->second = entry->second && (binary == nullptr || binary->isCompoundAssignmentOp());
            if (is_new) names.push_back(target_of(*node));
        }
    }
    const auto* first = llvm::dyn_cast<clang::ForStmt>(region.front());
    const std::vector<Sum> sums = first != nullptr ? sums_in(*first) : std::vector<Sum>{};
    for (const clang::Expr* name : names) {
        const Path path = *scope.path_of(*name);
        if (!is_only_stepped.at(path.variable) || path.type.isVolatileQualified()) continue;
        if (path.type->isPointerType()) scope.bindings.bind(path.variable, Place::at(path));
        // A hash or a seed is no size, and would fail the check that sizes get.
        const bool is_narrow = path.type->isIntegerType() && scope.ast.getIntWidth(path.type) == 32;
        if (first != nullptr && is_narrow && std::ranges::count(sums, path.variable, &Sum::variable) == 0)
            scope.bindings.bind(path.variable, Index(scope.size_for(path)));
    }
}

Inductions::Inductions(Scope& scope, const clang::ForStmt& loop, const CountedLoop& form, const Bindings& before,
                       const std::function<bool(const clang::VarDecl&)>& takes_integer)
    : scope_(scope), loop_(loop), own_(form.variable), before_(before) {
    std::set<const clang::VarDecl*> seen{own_};
    for (const clang::VarDecl* variable : changed_by(&loop)) {
        if (!seen.insert(variable).second || scope.is_addressed(*variable)) continue;
        // A narrower integer would wrap round.
        const bool is_integer = before.numbers.contains(variable) && takes_integer(*variable) &&
                                scope.ast.getIntWidth(variable->getType()) >= 32;
        const bool is_pointer = before.pointers.contains(variable) && !before.pointers.at(variable).subscripts.empty();
        if ((!is_integer && !is_pointer) || changes_in(*loop.getCond(), variable) > 0) continue;
        const bool may_be_skipped =
            jumps_out(loop.getBody(), clang::Stmt::ContinueStmtClass) && changes_in(*loop.getBody(), variable) > 0;
        const std::optional<Index> in_body = may_be_skipped ? std::nullopt : moved_by(loop.getBody(), *variable);
        const std::optional<Index> in_step = in_body ? moved_by(loop.getInc(), *variable) : std::nullopt;
        if (!in_step) continue;
        const Index step = in_body->plus(*in_step);
        if (is_integer && (step.is_narrow || before.numbers.at(variable).is_narrow)) continue;
        if (is_pointer) scope.require_unread_later(*variable, loop);
        steps_.emplace_back(variable, step);
    }
}

std::optional<Index> Inductions::moved_by_loop(const clang::ForStmt& loop, const clang::VarDecl& variable) const {
    if (loop.getInit() == nullptr || changes_in(*loop.getInit(), &variable) > 0 ||
        jumps_out(loop.getBody(), clang::Stmt::ContinueStmtClass))
        return std::nullopt;
    const Bindings outside = scope_.bindings;
    if (!CountedLoop::has_plain_start(loop)) bind_settings(scope_, *loop.getInit());
    const std::optional<CountedLoop> form = CountedLoop::read(scope_, loop, scope_.nest.new_name("pass"));
    std::optional<Index> all;
    if (form && form->last && form->variable != &variable) {
        const std::optional<Index> in_body = moved_by(loop.getBody(), variable);
        const std::optional<Index> in_step = in_body ? moved_by(loop.getInc(), variable) : std::nullopt;
        const Index count(form->passes_before(*form->last).coalesce());
        if (in_step && count.is_fixed(scope_.nest.sizes)) all = in_body->plus(*in_step).times(count, scope_.nest.sizes);
    }
    scope_.bindings = outside;
    return all;
}

/// None unless that is the same at each run of the statement.
std::optional<Index> Inductions::moved_by(const clang::Stmt* statement, const clang::VarDecl& variable) const {
    Index sum(constant(0));
    statement = unlabelled(statement);
    if (statement == nullptr || changes_in(*statement, &variable) == 0) return sum;
    if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(statement)) return moved_by_loop(*loop, variable);
    const auto* expression = llvm::dyn_cast<clang::Expr>(statement);
    if (expression != nullptr && variable_of(target_of(*expression)) == &variable) {
        const std::optional<Stepping> stepping = Stepping::in(scope_, *expression);
        return stepping && stepping->by.is_fixed(scope_.nest.sizes) ? std::optional(stepping->by) : std::nullopt;
    }
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(statement);
    const bool runs_all_parts =
        llvm::isa<clang::CompoundStmt, clang::DeclStmt, clang::ParenExpr, clang::CastExpr, clang::UnaryOperator,
                  clang::ArraySubscriptExpr, clang::MemberExpr, clang::CallExpr>(statement) ||
        (binary != nullptr && !binary->isLogicalOp());
    long changes = 0;
    for (const clang::Stmt* child : statement->children()) {
        const std::optional<Index> part = runs_all_parts ? moved_by(child, variable) : std::nullopt;
        if (!part) return std::nullopt;
        sum = sum.plus(*part);
        changes += std::ranges::count(targets_in(child), &variable, variable_of);
    }
    // A callee may change it too, and a declaration sets it afresh.
    const bool is_all =
        changes == changes_in(*statement, &variable) && std::ranges::count(declared_in(statement), &variable) == 0;
    return is_all ? std::optional(sum) : std::nullopt;
}

bool Inductions::cover_step() const {
    return std::ranges::all_of(comma_parts(loop_.getInc()), [&](const clang::Stmt* part) {
        const clang::VarDecl* variable = variable_of(target_of(*part));
        return variable == own_ ||
               std::ranges::any_of(steps_, [&](const auto& step) { return step.first == variable; });
    });
}

void Inductions::bind_after(const isl::pw_aff& passes) const {
    for (const auto& [variable, step] : steps_)
        bind_moved(scope_, before_, *variable, *Index(passes.coalesce()).times(step, scope_.nest.sizes));
}

std::vector<const clang::VarDecl*> Inductions::integers() const {
    std::vector<const clang::VarDecl*> variables;
    for (const auto& [variable, step] : steps_) {
        if (!variable->getType()->isPointerType()) variables.push_back(variable);
    }
    return variables;
}

}  // namespace pdlb::cc
