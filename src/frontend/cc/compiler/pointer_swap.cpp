#include "frontend/cc/compiler/pointer_swap.hpp"

#include "frontend/cc/compiler/callees.hpp"

namespace pdlb::cc {
namespace {

/// A statement that sets one pointer variable to another.
struct PointerCopy {
    const clang::VarDecl* to = nullptr;
    const clang::Expr* from = nullptr;
};

PointerCopy pointer_copy_in(const clang::Stmt& statement) {
    auto [to, from] = setting_in(&statement);
    if (to == nullptr || from == nullptr || !to->getType()->isPointerType() || to->getType().isVolatileQualified())
        return {};
    from = from->IgnoreParenImpCasts();
    return variable_of(from) != nullptr && from->getType()->isPointerType() ? PointerCopy{to, from} : PointerCopy{};
}

}  // namespace

std::optional<PointerSwap> PointerSwap::in(const clang::ForStmt& loop) {
    if (jumps_out(loop.getBody(), clang::Stmt::ContinueStmtClass)) return std::nullopt;
    const Region body = statements_in(loop.getBody());
    for (auto at = body.begin(); body.end() - at >= 3; ++at) {
        const PointerCopy kept = pointer_copy_in(*at[0]);
        const PointerCopy moved = pointer_copy_in(*at[1]);
        const PointerCopy restored = pointer_copy_in(*at[2]);
        if (kept.to == nullptr || moved.to == nullptr || restored.to == nullptr) continue;
        if (variable_of(kept.from) != moved.to || variable_of(moved.from) != restored.to ||
            variable_of(restored.from) != kept.to)
            continue;
        if (changes_in(loop, moved.to) != 1 || changes_in(loop, restored.to) != 1) continue;
        if (!moved.to->getASTContext().typesAreCompatible(moved.to->getType().getUnqualifiedType(),
                                                          restored.to->getType().getUnqualifiedType()))
            continue;
        return PointerSwap{kept.from, moved.from, kept.to, {body.begin(), at}, {at + 3, body.end()}};
    }
    return std::nullopt;
}

}  // namespace pdlb::cc
