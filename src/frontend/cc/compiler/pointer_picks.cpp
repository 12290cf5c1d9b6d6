#include "frontend/cc/compiler/pointer_picks.hpp"

namespace pdlb::cc {

std::vector<const clang::Expr*> pointer_tests_in(const clang::Stmt& statement) {
    std::vector<const clang::Expr*> tests;
    for (const auto* choice : nodes_in<clang::ConditionalOperator>(&statement)) {
        if (choice->getType()->isPointerType()) tests.push_back(choice->getCond());
    }
    for (const auto* choice : nodes_in<clang::IfStmt>(&statement)) {
        const std::vector<const clang::VarDecl*> own = declared_in(choice);
        const auto is_pointer = [&](const clang::Expr* target) {
            return variable_of(target) != nullptr && target->getType()->isPointerType() &&
                   std::ranges::count(own, variable_of(target)) == 0;
        };
        if (std::ranges::any_of(targets_in(choice), is_pointer)) tests.push_back(choice->getCond());
    }
    if (!tests.empty() && !nodes_in<clang::ForStmt>(&statement).empty()) tests.clear();
    return tests;
}

bool declare_for_later(const Scope& scope, std::span<const clang::Stmt* const> statements) {
    std::set<const clang::VarDecl*> declared;
    for (const clang::Stmt* statement : statements)
        std::ranges::copy(declared_in(statement), std::inserter(declared, declared.end()));
    const unsigned end = offset_of(statements.back()->getEndLoc(), scope.ast);
    const clang::FunctionDecl& function = scope.inlined.empty() ? scope.facts.function() : *scope.inlined.back();
    return std::ranges::any_of(nodes_in<clang::DeclRefExpr>(function.getBody()), [&](const auto* name) {
        return declared.contains(variable_of(name)) && offset_of(name->getLocation(), scope.ast) > end;
    });
}

}  // namespace pdlb::cc
