#include "kernel/phases/synchronization.hpp"

#include "kernel/analysis/synchronizing_names.hpp"
#include "kernel/guard/syntax.hpp"

namespace pdlb::kernel {
namespace {

/// Empty unless it calls a function that the program does not define.
std::string builtin_name_of(const clang::Stmt& statement) {
    const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement);
    const clang::FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
    return callee != nullptr && !callee->isDefined() ? callee->getNameAsString() : "";
}

}  // namespace

bool is_barrier(const clang::Stmt& statement) {
    const std::string name = builtin_name_of(statement);
    return is_synchronizing_name(name) && name.ends_with("barrier");
}

bool Synchronization::is_call(const clang::Stmt& statement) {
    const clang::FunctionDecl* callee = own_callee(statement);
    if (callee == nullptr) return is_synchronizing_name(builtin_name_of(statement));
    const auto [known, is_new] = functions_.emplace(callee, false);
    if (is_new) known->second = occurs_in(callee->getBody());
    return known->second;
}

bool Synchronization::occurs_in(const clang::Stmt* statement) {
    if (statement == nullptr || llvm::isa<clang::UnaryExprOrTypeTraitExpr>(statement)) return false;
    return is_call(*statement) ||
           llvm::any_of(statement->children(), [&](const clang::Stmt* child) { return occurs_in(child); });
}

}  // namespace pdlb::kernel
