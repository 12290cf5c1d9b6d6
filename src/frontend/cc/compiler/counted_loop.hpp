#pragma once

#include <optional>

#include "frontend/cc/compiler/affine_expressions.hpp"

namespace pdlb::cc {

/// A `for` whose variable goes from a start by a fixed step, and is changed by nothing else.
struct CountedLoop {
    /// Binds the variable in `scope`. `iterator` is its value if the start is affine and the step a constant, and
    /// otherwise counts the passes. None for a loop of another form.
    static std::optional<CountedLoop> read(Scope& scope, const clang::ForStmt& loop, const std::string& iterator);

    /// The name of its variable, if it may be of that form.
    static std::string name_in(const clang::ForStmt& loop);

    /// Whether all that it does at its start is to set its variable. If not, `read` needs that to have been done.
    static bool has_plain_start(const clang::ForStmt& loop);

    /// How many passes come before the one in which the iterator has this value.
    isl::pw_aff passes_before(const isl::pw_aff& iterator) const {
        return iterator.sub(first).scale(step > 0 ? 1 : -1).scale_down(std::abs(step)).floor();
    }
    /// The variable's value where the iterator has this one.
    Index value_at(const isl::pw_aff& iterator, Sizes& sizes) const;

    const clang::VarDecl* variable;
    const clang::Expr* name;  ///< One place where the loop names it.
    isl::pw_aff first;
    long step;
    isl::set tests;   ///< Where the condition may be tested.
    isl::set passes;  ///< Where the body may run.
    /// The iterator's value afterwards. None if the data can end the loop, so that `passes` is only a bound.
    std::optional<isl::pw_aff> last;
    isl::set wraps;      ///< Where the sets are wrong, or the loop never ends.
    bool steps_in_test;  ///< As in `i-- > 0`.
    /// The variable's start and step, if the iterator counts passes.
    std::optional<std::pair<Index, Index>> progression;
};

}  // namespace pdlb::cc
