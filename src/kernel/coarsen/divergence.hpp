#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include <optional>
#include <set>

namespace pdlb::kernel {

/// The variable that an expression names, if it is just a name.
const clang::VarDecl* variable_named(const clang::Stmt& expression);
/// The lvalue that an assignment, an increment or a decrement changes. Null for anything else.
const clang::Expr* changed_by(const clang::Stmt& expression);
/// The dimension that a call of `function`, such as get_global_id, asks for. None for any other expression.
std::optional<unsigned> dimension_asked(const clang::Stmt& expression, std::string_view function,
                                        const clang::ASTContext& ast);
/// Whether it reads or writes memory, or may do so in a function.
bool accesses_memory(const clang::Stmt& expression);

/// Finds how work-items that are neighbours along one axis can go through a kernel's body together.
class Divergence {
public:
    /// How a statement runs for those work-items.
    enum class Way {
        once,      ///< It means the same to all. The statements within it have their own ways.
        repeated,  ///< For one after the other, whole.
        agreed,    ///< An `if` that runs once if all take the same branch. No work-item has stored anything before it.
    };

    /// Throws Unguardable if the work-items cannot go together.
    Divergence(const clang::FunctionDecl& kernel, unsigned axis);

    /// Whether each work-item needs its own copy.
    bool is_divergent(const clang::VarDecl& variable) const { return variables_.contains(&variable); }
    Way way_of(const clang::Stmt& statement) const;

private:
    bool differs(const clang::Stmt* expression) const;
    void visit(const clang::Stmt* statement, bool is_in_loop);
    void repeat(const clang::Stmt& statement);

    const clang::ASTContext& ast_;
    const unsigned axis_;
    std::set<const clang::VarDecl*> variables_;
    std::set<const clang::Stmt*> repeated_;
    std::set<const clang::Stmt*> agreed_;
    bool has_stored_ = false;
};

}  // namespace pdlb::kernel
