#pragma once

#include <optional>

#include "frontend/cc/compiler/function_facts.hpp"

namespace pdlb::cc {

/// `spare = first; first = second; second = spare;`, once in every pass of a loop that does not otherwise move them.
struct PointerSwap {
    static std::optional<PointerSwap> in(const clang::ForStmt& loop);

    const clang::Expr* first;
    const clang::Expr* second;
    const clang::VarDecl* spare;
    Region before;  ///< The rest of the body.
    Region after;
};

}  // namespace pdlb::cc
