#pragma once

#include <map>
#include <set>
#include <string>

#include "kernel/guard/guard_context.hpp"

namespace pdlb::kernel {

/// Rewrites one function's body, so that it checks its accesses.
///
/// Each pointer variable gets a second variable with the bounds of its object, which assignments, calls and returns
/// keep current. The result is plain OpenCL C, in which every expression is still evaluated once, and in its place.
/// No check skips a statement, so barriers stay uniform.
class FunctionGuard {
public:
    FunctionGuard(GuardContext& context, const clang::FunctionDecl& function, bool is_entry);

    /// Returns the declarations and statements that must begin the body. Throws Unguardable.
    std::string rewrite();

    /// What a function takes after its own parameters. A helper's match what its callers pass.
    static std::string added_parameters(const clang::FunctionDecl& function, bool is_entry);

private:
    /// A pointer that is about to be checked.
    struct Checked {
        SiteId site = 0;
        AddressSpace space = private_space;
        std::string pointer;  ///< A variable.
        std::string bytes;
        std::string bounds;
    };

    // function_guard.cpp
    void visit(const clang::Stmt* statement);
    void enclose_operand(const clang::Expr& operand);
    void visit_declarations(const clang::DeclStmt& statement);
    void visit_jump(const clang::GotoStmt& jump);
    void visit_loop(const clang::Stmt& loop);
    void visit_own_call(const clang::CallExpr& call, const clang::FunctionDecl& callee);
    std::string bind_parameters();
    std::string declare(std::string_view type);
    std::string declare_pointer(AddressSpace space) { return declare(keyword_of(space) + " void*"); }
    std::size_t size_of(clang::QualType type) const;

    // pointer_bounds.cpp
    std::string bounds_of(const clang::Expr& pointer);
    std::string bounds_of_cast(const clang::CastExpr& cast);
    std::string bounds_of_object(const AccessPath& path, const clang::Expr* address);
    std::string bounds_stored_in(const clang::Expr& lvalue);
    std::string unknown_bounds(const clang::Expr& pointer);
    const std::string& bounds_returned_by(const clang::CallExpr& call);
    std::optional<std::string> shadow_of(const clang::Decl* variable);
    std::optional<std::string> shadow_of(const clang::Expr& lvalue);
    void capture(const clang::Expr& pointer, const std::string& target, bool keeps_type = false);
    void register_address(const clang::Expr& address, const clang::Expr& lvalue);

    // access_guards.cpp
    void guard_access(const clang::Expr& lvalue, bool writes);
    std::string spelling_for(const AccessPath& path, clang::QualType type);
    /// With no `bytes`, the access is of one element.
    Checked new_site(const clang::Expr& at, bool writes, clang::QualType element, const std::string& bounds,
                     std::size_t bytes = 0);
    std::string may_read(const Checked& checked, bool reads_partly) const;
    std::string read_partly(const Checked& checked, std::size_t bytes);
    std::string place_to_write(const Checked& checked, std::size_t bytes);
    void guard_builtin(const clang::CallExpr& call);
    void guard_vector_move(const clang::CallExpr& call, const std::string& name);
    void guard_pointer_argument(const clang::Expr& argument);
    void guard_async_copy(const clang::CallExpr& call, const std::string& name);
    void guard_image_write(const clang::CallExpr& call, const std::string& name);

    GuardContext& context_;
    const clang::ASTContext& ast_;
    TextEdits& edits_;
    const clang::FunctionDecl& function_;
    const bool is_entry_;
    std::string declarations_;
    std::size_t names_ = 0;
    std::size_t scratch_bytes_ = 1;
    std::set<const clang::Stmt*> visited_;
    std::set<const clang::Stmt*> used_at_once_;  // Addresses that cannot be stored.
    std::set<const clang::Decl*> addressed_;
    std::map<const clang::Decl*, std::string> shadows_;
    std::map<const clang::CallExpr*, std::string> returned_;
};

/// An array that can take any value of that size.
std::string room_for(std::string_view name, std::size_t bytes);

}  // namespace pdlb::kernel
