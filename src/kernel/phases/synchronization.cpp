#include "kernel/phases/synchronization.hpp"

#include <algorithm>
#include <array>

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

/// PoCL inlines the built-in functions, and some of them have loops.
bool may_loop(const clang::Stmt& statement) {
    constexpr std::array loopless{"get_",      "barrier", "work_group_barrier",
                                  "mem_fence", "vload",   "vstore",
                                  "convert_",  "atom",    "min",
                                  "max",       "fmin",    "fmax",
                                  "clamp",     "abs",     "fabs",
                                  "mad",       "mul24",   "sqrt",
                                  "select",    "dot"};
    const std::string name = builtin_name_of(statement);
    return llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt, clang::LabelStmt>(statement) ||
           (!name.empty() &&
            std::ranges::none_of(loopless, [&](const char* start) { return name.starts_with(start); }));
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

bool Synchronization::is_straight(const clang::FunctionDecl& kernel) {
    bool may_have_returned = false;
    for (const clang::Stmt* statement : kernel.getBody()->children()) {
        if (occurs_in(statement) && (may_have_returned || !is_barrier(*statement))) return false;
        may_have_returned = may_have_returned || contains(statement, [](const clang::Stmt& each) {
                                return llvm::isa<clang::ReturnStmt>(each);
                            });
    }
    return std::ranges::none_of(functions_reached_from(kernel),
                                [](const clang::FunctionDecl* each) { return contains(each->getBody(), may_loop); });
}

}  // namespace pdlb::kernel
