#pragma once

#include <clang/AST/Expr.h>

#include <map>

namespace pdlb::kernel {

/// Whether it calls a built-in barrier, of a work-group or a sub-group.
bool is_barrier(const clang::Stmt& statement);

/// Finds the code in which work-items wait for each other.
class Synchronization {
public:
    /// Whether it is a call of a barrier, of a collective function, or of a function that reaches either.
    bool is_call(const clang::Stmt& statement);
    /// Whether running it may make such a call.
    bool occurs_in(const clang::Stmt* statement);

private:
    std::map<const clang::FunctionDecl*, bool> functions_;
};

}  // namespace pdlb::kernel
