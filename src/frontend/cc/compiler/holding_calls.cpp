#include "frontend/cc/compiler/holding_calls.hpp"

#include <clang/AST/Attr.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

/// Whether constants bound all the callee's loops, so that the host's compiler drops its call sites on inlining it.
bool has_tiny_bounds(const clang::CallExpr& call, const clang::FunctionDecl& definition) {
    constexpr long most_passes = 64;
    const auto is_tiny = [&](const clang::DeclRefExpr* name) {
        const auto* parameter = llvm::dyn_cast<clang::ParmVarDecl>(name->getDecl());
        if (parameter == nullptr || parameter->getFunctionScopeIndex() >= call.getNumArgs()) return false;
        const auto value =
            call.getArg(parameter->getFunctionScopeIndex())->getIntegerConstantExpr(definition.getASTContext());
        return value && *value <= most_passes;
    };
    const auto loops = nodes_in<clang::ForStmt>(definition.getBody());
    return !loops.empty() && callees_of(definition.getBody()).empty() &&
           std::ranges::all_of(loops, [&](const clang::ForStmt* loop) {
               auto bounds = nodes_in<clang::DeclRefExpr>(loop->getCond());
               std::erase_if(bounds, [&](const clang::DeclRefExpr* name) {
                   return variable_of(name) == setting_in(loop->getInit()).first;
               });
               return !bounds.empty() && std::ranges::all_of(bounds, is_tiny);
           });
}

/// As in `{[0 ... 2] = x}`.
bool has_range(const clang::InitListExpr* list) {
    const auto is_range = [](const clang::DesignatedInitExpr* each) {
        return std::ranges::any_of(each->designators(), [](const auto& part) { return part.isArrayRangeDesignator(); });
    };
    return std::ranges::any_of(nodes_in<clang::DesignatedInitExpr>(list->getSyntacticForm()), is_range);
}

/// As a function does that saves every hundredth step.
bool guards_unknown_call(const clang::FunctionDecl& function) {
    const auto is_test = [](const clang::Stmt* statement) { return llvm::isa<clang::IfStmt>(statement); };
    return std::ranges::any_of(statements_in(function.getBody()), is_test) &&
           HostAccesses::calls_unknown(*function.getBody());
}

}  // namespace

bool declares_large(const clang::Stmt& code, const clang::ASTContext& ast) {
    const auto is_large_local = [&](const clang::VarDecl* variable) {
        return variable->hasLocalStorage() && is_large(variable->getType(), ast);
    };
    const auto is_large_value = [&](const clang::Expr* value) {
        const bool is_object =
            llvm::isa<clang::CompoundLiteralExpr>(value) || (value->getType()->isRecordType() && !value->isLValue());
        return is_object && is_large(value->getType(), ast);
    };
    return std::ranges::any_of(declared_in(&code), is_large_local) ||
           std::ranges::any_of(nodes_in<clang::Expr>(&code), is_large_value);
}

HoldingCalls::HoldingCalls(const HoldingFile& file)
    : file_(file),
      ast_(file.functions.front()->getASTContext()),
      accesses_({file.text, ast_, [this](const clang::Stmt& code) { return has_nest(code); },
                 file.is_for_shared_library, file.deadline},
                [this](const clang::CallExpr& call) { return may_hold(call); }) {}

bool HoldingCalls::can_follow(const clang::FunctionDecl& function) const {
    const auto stands_alone = [](const std::vector<Clause>& clauses) {
        return clauses.empty() ||
               !names_in("parallel for simd atomic critical single master").contains(clauses.front().name.str());
    };
    const auto allocates = [](const clang::CallExpr* call) {
        const clang::FunctionDecl* callee = call->getDirectCallee();
        return callee != nullptr && callee->getNameAsString().find("alloca") != std::string::npos &&
               callee->getBuiltinID() != 0;
    };
    const auto cleans_up = [](const clang::VarDecl* variable) { return variable->hasAttr<clang::CleanupAttr>(); };
    // Clang takes no added code in such a return, or in the value of a range.
    const auto ends_in_jump = [](const clang::AttributedStmt* statement) {
        return clang::hasSpecificAttr<clang::MustTailAttr>(statement->getAttrs());
    };
    const clang::Stmt* body = function.getBody();
    return std::ranges::none_of(nodes_in<clang::InitListExpr>(body), has_range) &&
           std::ranges::none_of(nodes_in<clang::AttributedStmt>(body), ends_in_jump) &&
           !(file_.has_openmp && std::ranges::any_of(directives_inside(*body, ast_), stands_alone)) &&
           std::ranges::none_of(nodes_in<clang::CallExpr>(body), allocates) &&
           std::ranges::none_of(declared_in(body), cleans_up);
}

bool HoldingCalls::has_nest(const clang::Stmt& code) const {
    return std::ranges::any_of(nodes_in<clang::Stmt>(&code),
                               [&](const clang::Stmt* each) { return file_.nests.contains(each); });
}

bool HoldingCalls::can_return_holding(const clang::FunctionDecl& function) {
    const auto is_large_parameter = [&](const clang::ParmVarDecl* each) { return is_large(each->getType(), ast_); };
    // The host's compiler takes it that a pure function leaves `pdlb_nest_holding` as it was.
    const clang::FunctionDecl& last = *function.getMostRecentDecl();
    if (last.hasAttr<clang::PureAttr>() || last.hasAttr<clang::ConstAttr>()) return false;
    return accesses_.runs_only_body(function) && std::ranges::count(file_.functions, &function) > 0 &&
           can_follow(function) && !declares_large(*function.getBody(), ast_) &&
           std::ranges::none_of(function.parameters(), is_large_parameter) &&
           (reaches_nest(function) || guards_unknown_call(function) || has_tiny_loop(function));
}

bool HoldingCalls::has_tiny_loop(const clang::FunctionDecl& function) const {
    return std::ranges::any_of(nodes_in<clang::ForStmt>(function.getBody()),
                               [&](const clang::Stmt* loop) { return file_.tiny_loops.contains(loop); });
}

bool HoldingCalls::reaches_nest(const clang::FunctionDecl& function) {
    const auto [known, is_new] = reaches_nest_.try_emplace(&function);
    if (is_new) {
        known->second = std::ranges::any_of(code_run_by(function.getBody()),
                                            [&](const clang::Stmt* code) { return has_nest(*code); });
    }
    return known->second;
}

bool HoldingCalls::may_hold(const clang::CallExpr& call) {
    const clang::FunctionDecl* definition = definition_of(call);
    if (definition == nullptr) return false;
    const auto [known, is_new] = returns_holding_.try_emplace(definition);
    if (is_new) known->second = can_return_holding(*definition);
    return known->second && !has_tiny_bounds(call, *definition);
}

bool HoldingCalls::runs_nests(const clang::Stmt& code) {
    return has_nest(code) || std::ranges::any_of(nodes_in<clang::CallExpr>(&code), [&](const clang::CallExpr* call) {
               return may_hold(*call) && reaches_nest(*definition_of(*call));
           });
}

}  // namespace pdlb::cc
