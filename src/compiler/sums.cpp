#include "compiler/sums.hpp"

#include <algorithm>
#include <map>

namespace pdlb::core {
namespace {

/// Whether a sum of terms adds the variable once, and is computed in a type of its own kind.
bool has_term(const clang::Expr& sum, const clang::VarDecl& variable) {
    if (variable_of(&sum) == &variable) return true;
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(sum.IgnoreParenImpCasts());
    if (binary == nullptr || !binary->isAdditiveOp() || binary->getType()->isIntegerType() != variable.getType()->isIntegerType()) return false;
    return has_term(*binary->getLHS(), variable) || (binary->getOpcode() == clang::BO_Add && has_term(*binary->getRHS(), variable));
}

/// How often a statement must name its target to be adding to it. Zero if it does something else.
int names_for_adding(const clang::Expr& statement, const clang::VarDecl& variable) {
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&statement);
    if (binary == nullptr) return 1;
    if (binary->getOpcode() == clang::BO_Assign) return has_term(*binary->getRHS(), variable) ? 2 : 0;
    const bool adds = binary->getOpcode() == clang::BO_AddAssign || binary->getOpcode() == clang::BO_SubAssign;
    return adds && (!variable.getType()->isIntegerType() || binary->getRHS()->getType()->isIntegerType()) ? 1 : 0;
}

/// Visits the expressions whose values are thrown away.
void for_each_effect(const clang::Stmt* statement, const std::function<void(const clang::Expr&)>& visit) {
    if (statement == nullptr) return;
    if (const auto* expression = llvm::dyn_cast<clang::Expr>(statement)) return visit(*expression->IgnoreParens());
    if (is_loop(*statement)) return for_each_effect(body_of(*statement), visit);
    if (const auto* choice = llvm::dyn_cast<clang::IfStmt>(statement)) {
        for_each_effect(choice->getThen(), visit);
        return for_each_effect(choice->getElse(), visit);
    }
    if (!llvm::isa<clang::CompoundStmt>(statement)) return;
    for (const clang::Stmt* inner : statement->children()) for_each_effect(inner, visit);
}

}  // namespace

std::vector<const clang::VarDecl*> sums_in(const clang::ForStmt& loop) {
    std::vector<const clang::VarDecl*> sums;
    std::map<const clang::VarDecl*, int> other_uses;
    for_each_effect(loop.getBody(), [&](const clang::Expr& statement) {
        const clang::VarDecl* variable = variable_of(target_of(statement));
        if (variable == nullptr || !variable->getType()->isRealType() || variable->getType()->isBooleanType()) return;
        if (!other_uses.contains(variable)) sums.push_back(variable);
        other_uses[variable] -= names_for_adding(statement, *variable);
    });
    for_each_node(&loop, [&](const clang::Stmt& node) {
        if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&node)) ++other_uses[variable_of(name)];
        const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&node);
        if (declarations == nullptr) return;
        for (const clang::Decl* each : declarations->decls()) ++other_uses[llvm::dyn_cast<clang::VarDecl>(each)];
    });
    std::erase_if(sums, [&](const clang::VarDecl* variable) { return other_uses[variable] != 0; });
    return sums;
}

}  // namespace pdlb::core
