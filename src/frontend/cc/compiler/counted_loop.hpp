#pragma once

#include <optional>

#include "frontend/cc/compiler/affine_expressions.hpp"

namespace pdlb::cc {

/// A `for` whose variable goes from an affine start by a constant step, and is changed by nothing else.
struct CountedLoop {
    /// `iterator` names the variable's value in the body, and is bound to it in `scope`. None for a loop of another
    /// form.
    static std::optional<CountedLoop> read(Scope& scope, const clang::ForStmt& loop, const std::string& iterator);

    /// The name of its variable, if it may be of that form.
    static std::string name_in(const clang::ForStmt& loop);

    const clang::VarDecl* variable;
    isl::pw_aff first;
    long step;
    isl::set tests;   ///< Where the condition may be tested.
    isl::set passes;  ///< Where the body may run.
    /// The variable's value afterwards. None if the data can end the loop, so that `passes` is only a bound.
    std::optional<isl::pw_aff> last;
    isl::set wraps;      ///< Where the sets are wrong, or the loop never ends.
    bool steps_in_test;  ///< As in `i-- > 0`.
};

}  // namespace pdlb::cc
