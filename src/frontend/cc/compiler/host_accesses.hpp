#pragma once

// Finds what host code does to memory that a GPU may be holding. Variables of up to PDLB_NEST_SMALL_BYTES never count.

#include <functional>
#include <map>
#include <set>

#include "frontend/cc/compiler/syntax.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// For code that may read any memory.
inline constexpr const char* touch_of_all = "pdlb_nest_touch(0, -1UL, 0)";

/// What must happen before one full expression.
struct HostNeeds {
    /// Why all arrays must come back first, as in "it calls 'f'". If there is one, the rest is empty.
    std::string objection;
    Names touches;  ///< Calls of `pdlb_nest_touch`, in order.
    /// The functions that it calls which may leave arrays on the GPU.
    std::vector<const clang::FunctionDecl*> callees;
    /// If it assigns their result to memory: the touches that must come between the two.
    Names late_touches;
};

/// Whether an object of this type might be large enough to be held.
bool is_large(clang::QualType type, const clang::ASTContext& ast);
/// What a declaration evaluates: the sizes of its arrays, and each initialiser or element of one.
std::vector<const clang::Expr*> expressions_in(const clang::DeclStmt& declaration);

class HostAccesses {
public:
    struct File {
        const std::string& text;  ///< What Clang has read.
        const clang::ASTContext& ast;
        std::function<bool(const clang::Stmt&)> has_nest;
        bool is_for_shared_library = false;
        double deadline = 0;  ///< Once `processor_time` has come to this, the methods throw Unfit.
    };

    /// `may_hold` tells the calls whose callee looks after the arrays itself.
    HostAccesses(const File& file, std::function<bool(const clang::CallExpr&)> may_hold)
        : file_(file), ast_(file.ast), may_hold_(std::move(may_hold)) {}

    /// Whether a call runs just this body: no other file's, and no code for its parameters' types.
    bool runs_only_body(const clang::FunctionDecl& definition) const;
    /// `addressed` has the variables whose address the expression's function takes.
    HostNeeds needs_of(const clang::Expr& expression, const std::set<const clang::VarDecl*>& addressed);

    struct Effects {
        std::string objection;  ///< Empty if it changes no such memory, and calls nothing unknown.
        bool reads = false;
    };
    Effects effects_of(const clang::Stmt& statement);
    /// Whether it, or a function of the file's that it calls, calls one whose effects are not known.
    static bool calls_unknown(const clang::Stmt& code);

private:
    struct Access {
        const clang::Expr* expression = nullptr;  // The place, or else a pointer that a helper follows.
        long followed_bytes = 0;                  // Zero for a place.
        bool is_write = false;
        bool is_conditional = false;
        bool reads_anything = false;  // Its expression is then the call of such a helper.
    };
    struct Survey {
        std::string objection;
        std::vector<Access> accesses;               // Each before those inside it.
        std::vector<const clang::CallExpr*> calls;  // Those that may change variables.
        std::vector<const clang::FunctionDecl*> callees;
    };
    /// A function that changes no memory but what its parameters point to.
    struct Helper {
        std::map<unsigned, bool> follows;  // By parameter: whether it writes there.
        bool reads_anything = false;
    };

    void check_time() const;
    Survey survey(const clang::Stmt& root);
    void add_place(const clang::Expr& place, bool is_write, bool is_conditional, Survey& found) const;
    void add_call(const clang::CallExpr& call, bool is_conditional, Survey& found);
    const std::optional<Helper>& helper(const clang::FunctionDecl& definition);
    bool is_small_variable(const clang::Expr& place) const;
    bool points_to_small(const clang::Expr& pointer) const;
    std::string text_of(const clang::Expr& expression) const;
    std::string touch_for(const Access& access) const;

    const File file_;
    const clang::ASTContext& ast_;
    const std::function<bool(const clang::CallExpr&)> may_hold_;
    std::map<const clang::FunctionDecl*, std::optional<Helper>> helpers_;
};

}  // namespace pdlb::cc
