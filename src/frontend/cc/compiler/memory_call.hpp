#pragma once

#include <optional>

#include "frontend/cc/compiler/places.hpp"

namespace pdlb::cc {

/// A `memcpy`, `memmove` or `memset` that stands as a statement, seen as a loop over elements.
struct MemoryCall {
    /// What one of its pointers points to, with the casts to `void*` taken off.
    struct Side {
        /// The place of the element with this number, given that of the first.
        Place element_at(Place start, const isl::pw_aff& number, PlaceFinder& places,
                         const clang::ASTContext& ast) const;

        const clang::Expr* pointer;
        clang::QualType element;  ///< A number or a struct, also where it points to arrays of those.
    };

    /// None for any other statement. Throws Unfit unless the call takes whole elements, and their count is affine.
    static std::optional<MemoryCall> read(Scope& scope, const clang::Stmt& statement, const isl::set& where);

    /// Where `iterator` is the number of one of its elements.
    isl::set passes(const std::string& iterator) const;

    const clang::CallExpr* call;
    Side to;
    std::optional<Side> from;
    isl::pw_aff count;
    bool may_overlap;
};

}  // namespace pdlb::cc
