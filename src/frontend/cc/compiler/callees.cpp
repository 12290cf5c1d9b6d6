#include "frontend/cc/compiler/callees.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace pdlb::cc {
namespace {

/// As a call with no prototype passes it.
clang::QualType promoted(clang::QualType type, const clang::ASTContext& ast) {
    if (type->isSpecificBuiltinType(clang::BuiltinType::Float)) return ast.DoubleTy;
    if (type->isArrayType()) return ast.getArrayDecayedType(type);
    return ast.isPromotableIntegerType(type) ? ast.getPromotedIntegerType(type) : type.getUnqualifiedType();
}

bool has_fitting_arguments(const clang::CallExpr& call, const clang::FunctionDecl& definition) {
    clang::ASTContext& ast = definition.getASTContext();
    if (definition.isVariadic() || definition.getNumParams() != call.getNumArgs()) return false;
    for (const clang::FunctionDecl* seen = call.getDirectCallee(); seen != nullptr; seen = seen->getPreviousDecl()) {
        if (seen->hasWrittenPrototype()) return true;
    }
    for (unsigned position = 0; position < call.getNumArgs(); ++position) {
        const clang::QualType declared = definition.getParamDecl(position)->getType().getUnqualifiedType();
        if (!ast.typesAreCompatible(promoted(call.getArg(position)->IgnoreImpCasts()->getType(), ast),
                                    definition.hasWrittenPrototype() ? declared : promoted(declared, ast)))
            return false;
    }
    return ast.hasSameUnqualifiedType(call.getType(), definition.getReturnType());
}

bool has_only_numbers(const clang::FunctionDecl& function) {
    const auto is_number = [](const clang::VarDecl* variable) {
        return variable->getType()->isArithmeticType() && variable->hasLocalStorage();
    };
    const auto is_constant_number = [](const clang::DeclRefExpr* name) {
        const clang::VarDecl* variable = variable_of(name);
        return variable == nullptr || variable->hasLocalStorage() ||
               (variable->getType()->isArithmeticType() && variable->getType().isConstQualified() &&
                variable->getAnyInitializer() != nullptr);
    };
    return function.getReturnType()->isArithmeticType() && std::ranges::all_of(function.parameters(), is_number) &&
           std::ranges::all_of(declared_in(function.getBody()), is_number) &&
           addressed_in(function.getBody()).empty() &&
           std::ranges::all_of(nodes_in<clang::DeclRefExpr>(function.getBody()), is_constant_number);
}

/// Visits each expression with a guess at how often it runs in one call of its function.
void for_each_repeated(const clang::Stmt* body, const std::function<void(const clang::Expr&, double)>& visit) {
    constexpr double guessed_passes = 30;
    std::map<const clang::Expr*, double> repeats;
    for (const clang::Stmt* loop : nodes_in<clang::Stmt>(body)) {
        if (!is_loop(*loop)) continue;
        for (const clang::Expr* node : nodes_in<clang::Expr>(body_of(*loop)))
            repeats.emplace(node, 1).first->second *= guessed_passes;
    }
    for (const clang::Expr* node : nodes_in<clang::Expr>(body))
        visit(*node, repeats.contains(node) ? repeats[node] : 1);
}

}  // namespace

const clang::FunctionDecl* definition_of(const clang::CallExpr& call) {
    const clang::FunctionDecl* callee = call.getDirectCallee();
    const clang::FunctionDecl* definition = callee != nullptr ? callee->getDefinition() : nullptr;
    const bool is_known = definition != nullptr && definition->getBody() != nullptr && !definition->isWeak() &&
                          !definition->isInvalidDecl() && has_fitting_arguments(call, *definition);
    return is_known ? definition : nullptr;
}

std::vector<const clang::FunctionDecl*> callees_of(const clang::Stmt* root) {
    std::vector<const clang::FunctionDecl*> callees;
    std::set<const clang::FunctionDecl*> seen;
    for (std::size_t searched = 0; searched <= callees.size(); ++searched) {
        for (const auto* call : nodes_in<clang::CallExpr>(searched == 0 ? root : callees[searched - 1]->getBody())) {
            const clang::FunctionDecl* definition = definition_of(*call);
            if (definition != nullptr && seen.insert(definition).second) callees.push_back(definition);
        }
    }
    return callees;
}

std::vector<const clang::Stmt*> code_run_by(const clang::Stmt* root) {
    std::vector code{root};
    for (const clang::FunctionDecl* callee : callees_of(root)) code.push_back(callee->getBody());
    return code;
}

std::vector<const clang::VarDecl*> changed_by(const clang::Stmt* root) {
    std::vector<const clang::VarDecl*> variables;
    for (const clang::Stmt* code : code_run_by(root)) {
        std::ranges::transform(targets_in(code), std::back_inserter(variables), owner_of);
        std::ranges::copy(addressed_in(code), std::back_inserter(variables));
    }
    std::erase(variables, nullptr);
    return variables;
}

long changes_in(const clang::Stmt& node, const clang::VarDecl* variable) {
    return std::ranges::count(changed_by(&node), variable);
}

bool has_effects(const clang::Expr& expression) {
    const auto is_own = [](const clang::Expr* target) {
        return owner_of(target) != nullptr && owner_of(target)->hasLocalStorage();
    };
    const auto gives_nothing_or_a_pointer = [](const clang::CallExpr* call) {  // Such as `memset`.
        return definition_of(*call) == nullptr && !call->getType()->isArithmeticType();
    };
    return std::ranges::any_of(code_run_by(&expression), [&](const clang::Stmt* code) {
        const std::vector<const clang::Expr*> targets = targets_in(code);
        return (code == &expression ? !targets.empty() : !std::ranges::all_of(targets, is_own)) ||
               std::ranges::any_of(nodes_in<clang::CallExpr>(code), gives_nothing_or_a_pointer);
    });
}

const clang::VarDecl* unordered_global_in(const clang::Stmt& expression) {
    const auto names_in_all = [](const clang::Stmt* root) {
        std::vector<const clang::VarDecl*> named;
        for (const clang::Stmt* code : code_run_by(root))
            std::ranges::transform(nodes_in<clang::DeclRefExpr>(code), std::back_inserter(named), variable_of);
        return named;
    };
    // The store that ends it comes after every call.
    const auto* assignment = llvm::dyn_cast<clang::BinaryOperator>(&expression);
    const bool is_store = assignment != nullptr && assignment->getOpcode() == clang::BO_Assign &&
                          variable_of(assignment->getLHS()) != nullptr;
    const clang::Stmt* whole = is_store ? assignment->getRHS() : &expression;
    for (const auto* call : nodes_in<clang::CallExpr>(whole)) {
        if (definition_of(*call) == nullptr) continue;
        const clang::Stmt* body = definition_of(*call)->getBody();
        const std::vector<const clang::VarDecl*> changed = changed_by(body);
        for (const clang::VarDecl* variable : names_in_all(body)) {
            if (variable == nullptr || variable->hasLocalStorage() || !variable->getType()->isScalarType()) continue;
            const auto is_outside = [&](const auto& uses) {
                return std::ranges::count(uses(whole), variable) > std::ranges::count(uses(call), variable);
            };
            if (is_outside(changed_by) || (std::ranges::count(changed, variable) > 0 && is_outside(names_in_all)))
                return variable;
        }
    }
    return nullptr;
}

bool is_numeric(const clang::FunctionDecl& definition) {
    return has_only_numbers(definition) &&
           std::ranges::all_of(callees_of(definition.getBody()),
                               [](const clang::FunctionDecl* callee) { return has_only_numbers(*callee); });
}

bool ends_program(const clang::Stmt& statement) {
    const std::vector<const clang::Stmt*> inside = statements_in(&statement);
    const auto* last = inside.empty() ? nullptr : llvm::dyn_cast<clang::Expr>(inside.back());
    const auto* call = last != nullptr ? llvm::dyn_cast<clang::CallExpr>(last->IgnoreParenCasts()) : nullptr;
    const auto jumps = [](const clang::Stmt* node) {
        return llvm::isa<clang::BreakStmt, clang::ContinueStmt, clang::ReturnStmt, clang::GotoStmt, clang::SwitchCase,
                         clang::LabelStmt>(node);
    };
    return call != nullptr && call->getDirectCallee() != nullptr && call->getDirectCallee()->isNoReturn() &&
           std::ranges::none_of(nodes_in<clang::Stmt>(&statement), jumps);
}

bool runs_a_loop(const clang::Stmt* root) {
    return std::ranges::any_of(code_run_by(root), [](const clang::Stmt* code) {
        return std::ranges::any_of(nodes_in<clang::Stmt>(code), [](const clang::Stmt* node) { return is_loop(*node); });
    });
}

std::vector<std::pair<const clang::FunctionDecl*, double>> weights_of(
    const std::vector<const clang::FunctionDecl*>& functions) {
    std::map<const clang::FunctionDecl*, double> own;
    std::map<const clang::FunctionDecl*, double> most_calls;
    for (const clang::FunctionDecl* function : functions) {
        for_each_repeated(function->getBody(), [&](const clang::Expr& node, double repeats) {
            own[function] += repeats;
            const auto* call = llvm::dyn_cast<clang::CallExpr>(&node);
            if (call != nullptr) most_calls[definition_of(*call)] = std::max(most_calls[definition_of(*call)], repeats);
        });
    }
    std::vector<std::pair<const clang::FunctionDecl*, double>> weights;
    weights.reserve(functions.size());
    for (const clang::FunctionDecl* function : functions)
        weights.emplace_back(function, own[function] * std::max(most_calls[function], 1.0));
    return weights;
}

}  // namespace pdlb::cc
