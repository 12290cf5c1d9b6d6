#pragma once

#include <map>
#include <set>

#include "frontend/cc/compiler/host_accesses.hpp"

namespace pdlb::cc {

struct HoldingFile {
    const std::string& text;
    const std::vector<const clang::FunctionDecl*>& functions;
    /// The statements of the nests whose call sites can hold arrays, each with the first of its nest.
    const std::map<const clang::Stmt*, const clang::Stmt*>& nests;
    const std::set<const clang::Stmt*>& tiny_loops;  ///< Left alone for their size, but they might follow.
    bool has_openmp = false;
    bool is_for_shared_library = false;
    double deadline = 0;  ///< Of `processor_time`.
};

/// Memory that ends with its block must not be held then.
bool declares_large(const clang::Stmt& code, const clang::ASTContext& ast);

/// Decides which of a file's functions can be entered and left while arrays are on the GPU. Past the deadline, its
/// methods throw Unfit.
class HoldingCalls {
public:
    explicit HoldingCalls(const HoldingFile& file);

    /// False if code could run, or memory end, where the tree does not show it.
    bool can_follow(const clang::FunctionDecl& function) const;
    /// Whether the callee is to look after the arrays itself.
    bool may_hold(const clang::CallExpr& call);
    bool reaches_nest(const clang::FunctionDecl& function);
    /// Whether it has a nest, or such a call that reaches one.
    bool runs_nests(const clang::Stmt& code);
    HostAccesses& accesses() { return accesses_; }

private:
    bool has_nest(const clang::Stmt& code) const;
    bool has_tiny_loop(const clang::FunctionDecl& function) const;
    bool can_return_holding(const clang::FunctionDecl& function);

    const HoldingFile& file_;
    const clang::ASTContext& ast_;
    HostAccesses accesses_;
    std::map<const clang::FunctionDecl*, bool> returns_holding_;
    std::map<const clang::FunctionDecl*, bool> reaches_nest_;
};

}  // namespace pdlb::cc
