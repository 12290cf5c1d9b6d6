#include "kernel/coarsen/running_sums.hpp"

#include <llvm/ADT/FoldingSet.h>

#include <algorithm>
#include <set>

#include "kernel/coarsen/divergence.hpp"
#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {
namespace {

using VariableSet = std::set<const clang::VarDecl*>;

/// Those that `root` declares or changes, and those that anything in the kernel may change through an address.
VariableSet unstable_in(const clang::Stmt& root, const clang::FunctionDecl& kernel) {
    VariableSet variables;
    contains(&root, [&](const clang::Stmt& each) {
        if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&each)) {
            for (const clang::Decl* one : declarations->decls()) variables.insert(llvm::dyn_cast<clang::VarDecl>(one));
        }
        if (const clang::Expr* target = changed_by(each))
            variables.insert(path_of(*target, kernel.getASTContext()).variable);
        return false;
    });
    contains(kernel.getBody(), [&](const clang::Stmt& each) {
        if (const clang::Expr* object = addressed_by(each))
            variables.insert(path_of(*object, kernel.getASTContext()).variable);
        return false;
    });
    variables.erase(nullptr);
    return variables;
}

/// Whether it changes nothing, and reads only variables other than these.
bool is_pure_without(const clang::Stmt* expression, const VariableSet& unstable) {
    return !contains(expression, [&](const clang::Stmt& each) {
        const clang::VarDecl* variable = variable_named(each);
        return changed_by(each) != nullptr || accesses_memory(each) || unstable.contains(variable) ||
               (variable != nullptr && !variable->getType()->isScalarType());
    });
}

const clang::VarDecl* buffer_of(const clang::Stmt& expression) {
    const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(&expression);
    return element != nullptr ? variable_named(*element->getBase()->IgnoreParenImpCasts()) : nullptr;
}

/// Whether the kernel does nothing with a pointer but index it, so that no other pointer leads into its buffer.
bool is_only_indexed(const clang::VarDecl* pointer, const clang::FunctionDecl& kernel) {
    int other_uses = 0;
    contains(kernel.getBody(), [&](const clang::Stmt& each) {
        other_uses += int(variable_named(each) == pointer) - int(buffer_of(each) == pointer);
        const clang::Expr* object = addressed_by(each);
        const auto indexes = [&](const clang::Stmt& inner) { return buffer_of(inner) == pointer; };
        if (object != nullptr && contains(object, indexes)) ++other_uses;
        return false;
    });
    return other_uses == 0;
}

llvm::FoldingSetNodeID identity_of(const clang::Expr& expression, const clang::ASTContext& ast) {
    llvm::FoldingSetNodeID identity;
    expression.Profile(identity, ast, false);
    return identity;
}

}  // namespace

std::vector<RunningSum> running_sums_of(const clang::ForStmt& loop, const clang::FunctionDecl& kernel) {
    const auto returns = [](const clang::Stmt& each) { return llvm::isa<clang::ReturnStmt>(each); };
    if (contains(&loop, returns) || loop.getCond() == nullptr || !is_pure_without(loop.getCond(), {})) return {};
    const clang::ASTContext& ast = kernel.getASTContext();
    const VariableSet unstable = unstable_in(loop, kernel);
    std::vector<const clang::Stmt*> statements{loop.getBody()};
    if (const auto* block = llvm::dyn_cast<clang::CompoundStmt>(loop.getBody()))
        statements.assign(block->body_begin(), block->body_end());

    std::vector<RunningSum> sums;
    VariableSet seen;
    for (const clang::Stmt* statement : statements) {
        const auto* element = llvm::dyn_cast_or_null<clang::ArraySubscriptExpr>(changed_by(*statement));
        const auto* buffer =
            element != nullptr ? llvm::dyn_cast_or_null<clang::ParmVarDecl>(buffer_of(*element)) : nullptr;
        if (buffer == nullptr || !seen.insert(buffer).second || !buffer->getType()->isPointerType() ||
            !(element->getType()->isArithmeticType() || element->getType()->isVectorType()) ||
            !is_pure_without(element->getIdx(), unstable) || !is_only_indexed(buffer, kernel))
            continue;
        RunningSum sum;
        const bool has_others = contains(&loop, [&](const clang::Stmt& each) {
            if (buffer_of(each) != buffer) return false;
            sum.push_back(llvm::cast<clang::ArraySubscriptExpr>(&each));
            return identity_of(*sum.back(), ast) != identity_of(*element, ast);
        });
        if (!has_others) sums.push_back(std::move(sum));
    }
    return sums;
}

}  // namespace pdlb::kernel
