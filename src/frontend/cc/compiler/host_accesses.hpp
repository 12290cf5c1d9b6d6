#pragma once

// Finds what host code does to memory that a GPU may be holding. Variables of up to PDLB_NEST_SMALL_BYTES never count.

#include <functional>
#include <map>

#include "frontend/cc/compiler/syntax.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// What must happen before one full expression.
struct HostNeeds {
    /// Why all arrays must come back first, as in "it calls 'f'". If there is one, the rest is empty.
    std::string objection;
    Names touches;  ///< Calls of `pdlb_nest_touch`, in order.
    /// The functions that it calls which may leave arrays on the GPU.
    std::vector<const clang::FunctionDecl*> callees;
    /// If it assigns their result to memory: the touch that must come between the two.
    std::string late_touch;
};

/// Whether an object of this type might be large enough to be held.
bool is_large(clang::QualType type, const clang::ASTContext& ast);
/// Whether to work out its address or value can neither fail nor need a touch.
bool uses_only_variables(const clang::Expr& expression);
/// Of the variable-length arrays in a type, also behind pointers.
std::vector<const clang::Expr*> size_expressions_of(clang::QualType type, const clang::ASTContext& ast);
/// What a declaration evaluates: the sizes of its arrays, and each initialiser or element of one.
std::vector<const clang::Expr*> expressions_in(const clang::DeclStmt& declaration);

class HostAccesses {
public:
    /// `text` is what Clang has read. `may_hold` tells the calls whose callee looks after the arrays itself.
    HostAccesses(const std::string& text, const clang::ASTContext& ast,
                 std::function<bool(const clang::CallExpr&)> may_hold)
        : text_(text), ast_(ast), may_hold_(std::move(may_hold)) {}

    /// `is_steady` tells the variables that no call can change.
    HostNeeds needs_of(const clang::Expr& expression, const std::function<bool(const clang::VarDecl&)>& is_steady);
    /// Why a statement needs anything at all. Empty if it does not.
    std::string objection_to(const clang::Stmt& statement);
    /// The user's own words for it. Empty if they take several lines.
    std::string text_of(const clang::Expr& expression) const;

private:
    struct Access {
        const clang::Expr* expression = nullptr;  // The place, or else a pointer that a helper follows.
        long followed_bytes = 0;                  // Zero for a place.
        bool is_write = false;
        bool is_conditional = false;
    };
    struct Survey {
        std::string objection;
        std::vector<Access> accesses;               // Each before those inside it.
        std::vector<const clang::CallExpr*> calls;  // Those that may change variables.
        std::vector<const clang::FunctionDecl*> callees;
    };
    /// A function that uses no memory but what its parameters point to.
    struct Helper {
        std::map<unsigned, bool> follows;  // By parameter: whether it writes there.
    };

    Survey survey(const clang::Stmt& root);
    void add_place(const clang::Expr& place, bool is_write, bool is_conditional, Survey& found) const;
    void add_call(const clang::CallExpr& call, bool is_conditional, Survey& found);
    const std::optional<Helper>& helper(const clang::FunctionDecl& definition);
    bool is_small_variable(const clang::Expr& place) const;
    bool points_to_small(const clang::Expr& pointer) const;
    std::string touch_for(const Access& access) const;

    const std::string& text_;
    const clang::ASTContext& ast_;
    const std::function<bool(const clang::CallExpr&)> may_hold_;
    std::map<const clang::FunctionDecl*, std::optional<Helper>> helpers_;
};

}  // namespace pdlb::cc
