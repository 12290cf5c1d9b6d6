#pragma once

// Small questions about Clang's tree.

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>
#include <clang/AST/Stmt.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "job/data_type.hpp"

namespace pdlb::cc {

/// The nodes of one kind, each before those inside it.
template <class Node>
std::vector<const Node*> nodes_in(const clang::Stmt* root) {
    std::vector<const Node*> found;
    std::vector<const clang::Stmt*> waiting{root};  // Not by recursion, since a long sum is a deep tree.
    while (!waiting.empty()) {
        const clang::Stmt* node = waiting.back();
        waiting.pop_back();
        if (node == nullptr) continue;
        if (const auto* wanted = llvm::dyn_cast<Node>(node)) found.push_back(wanted);
        const std::size_t siblings = waiting.size();
        for (const clang::Stmt* child : node->children()) waiting.push_back(child);
        std::reverse(waiting.begin() + long(siblings), waiting.end());
    }
    return found;
}

/// Without the labels that nothing jumps to.
const clang::Stmt* unlabelled(const clang::Stmt* statement);
/// A block's statements, or any other statement alone; each unlabelled.
std::vector<const clang::Stmt*> statements_in(const clang::Stmt* body);
bool is_loop(const clang::Stmt& statement);
const clang::Stmt* body_of(const clang::Stmt& loop);
/// Whether it holds a `break` or a `continue`, by `kind`, of the loop that it stands in.
bool jumps_out(const clang::Stmt* statement, clang::Stmt::StmtClass kind);
bool has_default(const clang::SwitchStmt& selection);

/// `test ? yes : no`, or a function's body that returns just that, by `?:` or by `if`.
struct Alternatives {
    const clang::Expr* test;
    const clang::Expr* yes;
    const clang::Expr* no;
};
std::optional<Alternatives> alternatives_in(const clang::Stmt& node);
/// Null unless the statement, or the block, only returns a value.
const clang::Expr* returned_by(const clang::Stmt* statement);

/// The variable that an expression names, if it is just a name.
const clang::VarDecl* variable_of(const clang::Expr* expression);
/// What commas separate in it, or itself alone. Empty for null.
std::vector<const clang::Stmt*> comma_parts(const clang::Stmt* statement);
/// What an assignment, `++` or `--` changes. Null for any other node.
const clang::Expr* target_of(const clang::Stmt& node);
/// Those of all the nodes inside it.
std::vector<const clang::Expr*> targets_in(const clang::Stmt* root);
/// The variable that a declaration of one, or a plain assignment, sets; and the value. Either may be null.
std::pair<const clang::VarDecl*, const clang::Expr*> setting_in(const clang::Stmt* statement);
/// The variable that `a`, `a.b` or `a.b[i]` lies in.
const clang::VarDecl* owner_of(const clang::Expr* place);
/// The owners of all that `&` is applied to inside it.
std::vector<const clang::VarDecl*> addressed_in(const clang::Stmt* root);
std::vector<const clang::VarDecl*> declared_in(const clang::Stmt* root);
bool is_null(const clang::Expr& pointer, clang::ASTContext& ast);
/// The variable at the start of `a`, `a.b` or `a->b.c`. Null for any other form.
const clang::VarDecl* root_of_path(const clang::Expr* expression);

/// None for a type that OpenCL C lacks. _Bool is a byte.
std::optional<Scalar> scalar_of(clang::QualType type, const clang::ASTContext& ast);
// Each is zero unless it is a constant, which a `const int` counts as.
long extent_of(clang::QualType array, const clang::ASTContext& ast);
long bytes_of(clang::QualType type, const clang::ASTContext& ast);
/// Of `sizeof a`, for an array variable whose size Clang does not take for a constant. Zero for any other expression.
long sizeof_value(const clang::Expr& expression, const clang::ASTContext& ast);

std::string spelling_of(const clang::Stmt& node, const clang::ASTContext& ast);
/// In the user's own file.
unsigned line_of(const clang::Stmt& node, const clang::ASTContext& ast);
/// In the preprocessed text.
unsigned offset_of(clang::SourceLocation location, const clang::ASTContext& ast);
/// Likewise, just past its last token.
unsigned end_offset_of(const clang::Stmt& node, const clang::ASTContext& ast);

}  // namespace pdlb::cc
