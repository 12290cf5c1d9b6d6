#pragma once

#include <clang/AST/Expr.h>

#include <map>
#include <string>

#include "kernel/guard/substitutions.hpp"
#include "kernel/phases/phase_loop.hpp"
#include "kernel/phases/synchronization.hpp"

namespace pdlb::kernel {

/// A function's code as a part of a PhaseLoop: a kernel's own, or that of a function that synchronises, for one call.
/// Throws Unguardable for code that cannot be written so.
class FunctionCopy {
public:
    FunctionCopy(const clang::FunctionDecl& function, PhaseLoop& loop, Synchronization& synchronization);

    /// The kernel's new definition.
    std::string as_kernel();

private:
    /// A block that does what `call` does, and assigns any value to `result`.
    std::string as_call(const clang::CallExpr& call, const FunctionCopy& caller, std::string result);
    std::string parameter_as_variable(const clang::ParmVarDecl& parameter) const;
    /// Puts `names_` into the text.
    void rename();

    void rewrite(const clang::Stmt* statement);
    void rewrite_children(const clang::Stmt& statement);
    void rewrite_block(const clang::CompoundStmt& block);
    void rewrite_return(const clang::ReturnStmt& statement);
    void rewrite_declaration(const clang::DeclStmt& statement);
    void rewrite_loop(const clang::Stmt& loop);
    static bool waits_in_each_pass(const clang::Stmt& body);
    /// Statements for variables that outlast a phase.
    std::string keep_in_memory(const clang::DeclStmt& statement) const;
    std::string keep_in_memory(const clang::VarDecl& variable) const;

    // In hoisted_calls.cpp. Each returns the statements that must come first, and leaves an expression that does not
    // synchronise in the text.
    std::string hoist(const clang::Stmt* expression);
    std::string hoist_operands(const clang::Stmt& expression);
    std::string hoist_call(const clang::CallExpr& call);
    std::string hoist_collective(const clang::CallExpr& call);
    std::string hoist_sequence(const clang::BinaryOperator& sequence);
    std::string hoist_choice(const clang::ConditionalOperator& choice);
    std::string hoist_block(const clang::StmtExpr& block);
    /// Statements that evaluate it, and assign it to `target` unless that is empty.
    std::string evaluate(const clang::Expr* expression, const std::string& target = "");
    /// Declares a variable for its value in `statements`, and returns the name. Empty if it has no value.
    std::string add_result(const clang::Expr& expression, const std::string& type, std::string& statements);
    void replace_by(const clang::Expr& expression, const std::string& result);

    unsigned begin_of(clang::SourceRange tokens) const;
    unsigned end_of(clang::SourceRange tokens) const;
    /// With its semicolon.
    unsigned end_of_statement(const clang::Stmt& statement) const;
    [[noreturn]] void refuse(clang::SourceLocation place, std::string_view what) const;

    const clang::FunctionDecl& function_;
    const clang::ASTContext& ast_;
    PhaseLoop& loop_;
    Synchronization& synchronization_;
    Substitutions text_;
    std::map<const clang::NamedDecl*, std::string> names_;  // Of the variables and labels that get new ones.
    bool is_called_ = false;
    std::string end_label_ = PhaseLoop::end_label;
    std::string result_;
};

/// As in "blur.cl:7".
std::string place_in_source(clang::SourceLocation place, const clang::ASTContext& ast);

}  // namespace pdlb::kernel
