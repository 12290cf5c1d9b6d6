#pragma once

#include <functional>
#include <optional>

#include "frontend/cc/compiler/counted_loop.hpp"

namespace pdlb::cc {

/// `x++`, `x -= size` or the like, on a variable.
struct Stepping {
    /// None for any other expression, and unless the size is affine.
    static std::optional<Stepping> in(Scope& scope, const clang::Expr& expression);

    /// Moves the variable's binding, which must exist.
    void apply(Scope& scope) const;

    const clang::VarDecl* variable;
    Index by;
    bool gives_old_value;
};

/// Binds the pointers and integers that a region only steps to their values before it.
void bind_entry_values(Scope& scope, const Region& region);

/// The variables, besides its own, that a counted loop moves by the same amount in each pass. They are bound to their
/// values, so that no pass needs the one before.
class Inductions {
public:
    /// With the bindings of the loop's body in `scope`, and those of its start in `before`. Integers count only if
    /// `takes_integer` says so.
    Inductions(Scope& scope, const clang::ForStmt& loop, const CountedLoop& form, const Bindings& before,
               const std::function<bool(const clang::VarDecl&)>& takes_integer);

    /// Whether they are all that the loop's step changes, besides its own variable.
    bool cover_step() const;
    /// Binds them as they are after so many passes.
    void bind_after(const isl::pw_aff& passes) const;
    std::vector<const clang::VarDecl*> integers() const;

private:
    std::optional<Index> moved_by(const clang::Stmt* statement, const clang::VarDecl& variable) const;
    std::optional<Index> moved_by_loop(const clang::ForStmt& loop, const clang::VarDecl& variable) const;

    Scope& scope_;
    const clang::ForStmt& loop_;
    const clang::VarDecl* own_;
    Bindings before_;
    std::vector<std::pair<const clang::VarDecl*, Index>> steps_;
};

}  // namespace pdlb::cc
