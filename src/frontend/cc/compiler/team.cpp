#include "frontend/cc/compiler/team.hpp"

#include <fmt/core.h>

#include <cctype>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

/// The names in the clauses of one kind.
std::set<std::string> names_listed(const std::vector<Clause>& clauses, std::string_view kinds) {
    std::set<std::string> names;
    for (const auto& [name, argument] : clauses) {
        if (names_in(kinds).contains(name.str())) names.merge(names_in(argument));
    }
    return names;
}

bool has_clause(const std::vector<Clause>& clauses, llvm::StringRef name) {
    return std::ranges::count(clauses, name, &Clause::name) > 0;
}

/// The `n` of `n`, `n + 1` or `n - 1`.
const clang::VarDecl* variable_in_bound(const clang::Expr* bound, const clang::ASTContext& ast) {
    const auto* sum =
        llvm::dyn_cast_or_null<clang::BinaryOperator>(bound != nullptr ? bound->IgnoreParenImpCasts() : nullptr);
    return variable_of(sum != nullptr && sum->isAdditiveOp() && sum->getRHS()->isEvaluatable(ast) ? sum->getLHS()
                                                                                                  : bound);
}

/// OpenMP demands that a shared loop's bounds are the same in all threads.
bool is_bound_of(const clang::ForStmt& loop, const clang::VarDecl& variable) {
    const auto* test = llvm::dyn_cast_or_null<clang::BinaryOperator>(loop.getCond());
    const clang::ASTContext& ast = variable.getASTContext();
    return variable_in_bound(setting_in(loop.getInit()).second, ast) == &variable ||
           (test != nullptr && variable_in_bound(test->getRHS(), ast) == &variable);
}

class TeamChecker {
public:
    TeamChecker(const FunctionFacts& facts, const clang::ForStmt& loop, const clang::Stmt* parallel)
        : facts_(facts),
          loop_(loop),
          parallel_(parallel),
          whole_(parallel != nullptr ? *parallel : *facts.function().getBody()),
          of_team_(parallel != nullptr ? clauses_before(*parallel, facts.ast()) : std::vector<Clause>{}),
          of_loop_(clauses_before(loop, facts.ast())) {}

    /// The threads will wait for each other at the loop's start. That is harmless where they would wait at its end.
    void check_directives() const {
        if (has_clause(of_loop_, "nowait") && (parallel_ == nullptr || statements_in(parallel_).back() != &loop_))
            refuse("its threads do not wait for each other; remove 'nowait'");
        static const std::set<std::string> plain =
            names_in("for simd single master masked barrier critical atomic flush");
        for (const std::vector<Clause>& inner : directives_inside(whole_, facts_.ast())) {
            if (inner.empty() || plain.contains(inner.front().name.str())) continue;
            refuse(fmt::format("its threads also run '#pragma omp {}'; give it a '#pragma omp parallel for' of its own",
                               inner.front().name.str()));
        }
        const std::set<std::string> defaults = names_listed(of_team_, "default");
        if (defaults.contains("private") || defaults.contains("firstprivate"))
            refuse("its region makes variables private by default; list them in a 'private' clause");
    }

    /// The call site names what the loop's callees do, where that may mean another variable or be forbidden.
    void check_callees() const {
        const bool needs_listing = names_listed(of_team_, "default").contains("none");
        for (const clang::FunctionDecl* callee : callees_of(&loop_)) {
            for (const auto* name : nodes_in<clang::DeclRefExpr>(callee->getBody())) {
                const clang::VarDecl* variable = variable_of(name);
                if (variable == nullptr || !variable->isFileVarDecl()) continue;
                if (!is_listed(*variable, "private firstprivate reduction") &&
                    (!needs_listing || is_listed(*variable, "shared")))
                    continue;
                refuse(
                    fmt::format("a function that it calls uses '{}', which its region does not share; pass that as "
                                "an argument",
                                variable->getNameAsString()));
            }
        }
    }

    bool has_many_threads() const {
        const auto is_one = [](const Clause& clause) { return clause.name == "num_threads" && clause.argument == "1"; };
        return parallel_ != nullptr && !has_clause(of_team_, "if") && std::ranges::none_of(of_team_, is_one);
    }

    /// Those that the loop takes from outside, and of which each thread has its own.
    std::vector<const clang::VarDecl*> own_variables() const {
        const std::vector<const clang::VarDecl*> inside = declared_in(&loop_);
        const std::vector<const clang::VarDecl*> declared = declared_in(&whole_);
        std::vector<const clang::VarDecl*> own;
        for (const auto* name : nodes_in<clang::DeclRefExpr>(&loop_)) {
            const clang::VarDecl* variable = variable_of(name);
            if (variable == nullptr || std::ranges::count(inside, variable) + std::ranges::count(own, variable) > 0 ||
                names_listed(of_loop_, "private").contains(variable->getNameAsString()))
                continue;
            const bool is_local = parallel_ == nullptr || std::ranges::count(declared, variable) > 0;
            if (is_local ? variable->hasLocalStorage() : is_listed(*variable, "private firstprivate reduction"))
                own.push_back(variable);
        }
        return own;
    }

    bool is_same_in_all_threads(const clang::VarDecl& variable) const {
        return is_bound_of(loop_, variable) || facts_.constant_of(variable) ||
               (is_listed(variable, "firstprivate") && changes_in(whole_, &variable) == 0 &&
                std::ranges::count(declared_in(&whole_), &variable) == 0);
    }

    /// The shared variables that one thread may still be changing when another comes to the loop. That is no race if
    /// only the first one's passes read them.
    std::vector<const clang::VarDecl*> unsettled_variables() const {
        std::vector<const clang::Stmt*> unawaited;
        add_unawaited(whole_, unawaited);
        std::set<const clang::VarDecl*> changed;
        bool may_change_any = parallel_ == nullptr;  // Its callers are not known.
        for (const clang::Stmt* statement : unawaited) {
            for (const clang::VarDecl* variable : changed_by(statement)) changed.insert(variable);
            may_change_any = may_change_any || !nodes_in<clang::CallExpr>(statement).empty() ||
                             std::ranges::count(targets_in(statement), nullptr, owner_of) > 0;
        }
        std::vector<const clang::VarDecl*> unsettled;
        for (const clang::Stmt* code : code_run_by(&loop_)) {
            for (const auto* name : nodes_in<clang::DeclRefExpr>(code)) {
                const clang::VarDecl* variable = variable_of(name);
                if (variable == nullptr || (code != &loop_ && variable->hasLocalStorage()) || is_read_by_all(*variable))
                    continue;
                const bool is_reachable = !variable->getType()->isArithmeticType() ||
                                          (facts_.escapes(*variable) && !variable->getType().isConstQualified());
                if (changed.contains(variable) || (may_change_any && is_reachable)) unsettled.push_back(variable);
            }
        }
        return unsettled;
    }

    /// Whether the loop sets it. Throws Unfit unless each pass could have a copy of it instead.
    bool is_temporary(const clang::VarDecl& variable) const {
        const std::string name = variable.getNameAsString();
        if (variable.getType()->isArrayType())
            refuse(fmt::format("each thread has its own '{}'; declare that inside the loop, or share it", name));
        if (changes_in(loop_, &variable) == 0) return false;
        const bool counts = setting_in(loop_.getInit()).first == &variable;
        if (counts && !has_clause(of_loop_, "simd") && !has_clause(of_loop_, "lastprivate")) return false;
        const auto times_addressed = [&](const clang::Stmt& code) {
            return std::ranges::count(addressed_in(&code), &variable);
        };
        if (counts || is_listed(variable, "reduction") || is_named_by_clause(name) ||
            times_addressed(whole_) > times_addressed(loop_) || variable.hasAttrs() ||
            facts_.outlasts_pass(variable, loop_, whole_)) {
            refuse(own_variable_outlasts_pass(name));
        }
        return true;
    }

private:
    [[noreturn]] void refuse(const std::string& reason) const { throw Unfit(reason, line_of(loop_, facts_.ast())); }

    /// Leaves out the loop, and the constructs at whose end all threads wait.
    void add_unawaited(const clang::Stmt& statement, std::vector<const clang::Stmt*>& found) const {
        const std::vector<Clause> clauses = clauses_before(statement, facts_.ast());
        const bool is_shared = has_clause(clauses, "single") || has_clause(clauses, "for");
        if (&statement == &loop_ || (is_shared && !has_clause(clauses, "nowait"))) return;
        if (llvm::isa<clang::Expr, clang::DeclStmt, clang::AsmStmt>(statement)) return found.push_back(&statement);
        for (const clang::Stmt* child : statement.children()) {
            if (child != nullptr) add_unawaited(*child, found);
        }
    }

    /// Every thread works out the loop's bounds, so a late change to a number in them would be a race.
    bool is_read_by_all(const clang::VarDecl& variable) const {
        const auto reads = [&](const clang::Stmt* part) {
            return part != nullptr && nodes_in<clang::AbstractConditionalOperator>(part).empty() &&
                   std::ranges::none_of(nodes_in<clang::BinaryOperator>(part),
                                        [](const clang::BinaryOperator* each) { return each->isLogicalOp(); }) &&
                   std::ranges::count(nodes_in<clang::DeclRefExpr>(part), &variable, variable_of) > 0;
        };
        return variable.getType()->isArithmeticType() && (reads(loop_.getInit()) || reads(loop_.getCond()));
    }

    bool is_listed(const clang::VarDecl& variable, std::string_view kinds) const {
        return names_listed(of_team_, kinds).contains(variable.getNameAsString());
    }

    /// Clang's tree does not show what a clause reads.
    bool is_named_by_clause(const std::string& name) const {
        return std::ranges::any_of(directives_inside(whole_, facts_.ast()), [&](const std::vector<Clause>& clauses) {
            return std::ranges::any_of(clauses, [&](const Clause& clause) {
                return clause.name != "private" && names_in(clause.argument).contains(name);
            });
        });
    }

    const FunctionFacts& facts_;
    const clang::ForStmt& loop_;
    const clang::Stmt* parallel_;
    const clang::Stmt& whole_;  // All that the team is known to run.
    std::vector<Clause> of_team_;
    std::vector<Clause> of_loop_;
};

}  // namespace

Team::Team(const FunctionFacts& facts, const clang::ForStmt& loop, const clang::Stmt* parallel) {
    const TeamChecker checker(facts, loop, parallel);
    checker.check_directives();
    checker.check_callees();
    has_independent_passes = checker.has_many_threads();
    for (const clang::VarDecl* variable : checker.own_variables()) {
        if (checker.is_temporary(*variable)) temporaries.push_back(variable);
        if (!checker.is_same_in_all_threads(*variable)) varying_names.insert(variable->getNameAsString());
    }
    for (const clang::VarDecl* variable : checker.unsettled_variables())
        varying_names.insert(variable->getNameAsString());
}

void require_no_carried_last_values(const Scope& scope, const clang::ForStmt& loop, const Sharing& sharing) {
    for (const clang::VarDecl* variable : sharing.last_privates) {
        if (sharing.has_static_chunks && changes_in(*loop.getBody(), variable) > 0 &&
            scope.facts.outlasts_pass(*variable, loop, loop))
            scope.refuse(loop, own_variable_outlasts_pass(variable->getNameAsString()));
    }
}

void require_no_own_steps(const Scope& scope, const clang::ForStmt& loop, const std::set<const clang::VarDecl*>& own) {
    for (const clang::VarDecl* variable : changed_by(loop.getBody())) {
        const bool may_step =
            own.contains(variable) && (variable->getType()->isPointerType() || scope.unstored.contains(variable));
        if (may_step && scope.facts.outlasts_pass(*variable, loop, loop))
            scope.refuse(loop, own_variable_outlasts_pass(variable->getNameAsString()));
    }
}

void note_team_size(Scope& scope, const Sharing& sharing, const clang::Stmt& parallel, bool is_sure_to_run) {
    const auto is_fixed = [&](const std::string& name) {
        return name.starts_with("omp_get_") || std::isdigit(name.front()) != 0 ||
               (scope.inlined.empty() && !scope.may_change(name));
    };
    const auto is_known = [&](const std::string& text) {
        const bool may_trap = text.find_first_of("*/%[") != std::string::npos || text.find("->") != std::string::npos;
        return std::ranges::all_of(names_in(text), is_fixed) && (is_sure_to_run || !may_trap);
    };
    const std::string& size = sharing.team_size;
    if (!is_known(size)) {
        scope.refuse(
            parallel,
            fmt::format("'num_threads({})' cannot be worked out before it; call 'omp_set_num_threads' instead", size));
    }
    // A colon may end the name of a directive, as in `if (parallel: large)`.
    const std::string& test = sharing.condition;
    const bool has_test = !test.empty() && test.find(':') == std::string::npos && is_known(test);
    scope.nest.team_sizes.insert(has_test ? fmt::format("({}) ? ({}) : 1", test, size) : size);
}

}  // namespace pdlb::cc
