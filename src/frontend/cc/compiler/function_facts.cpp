#include "frontend/cc/compiler/function_facts.hpp"

#include <clang/AST/Attr.h>

#include <tuple>

namespace pdlb::cc {
namespace {

/// The variable that `a`, `a.b` or `a.b[i]` lies in.
const clang::VarDecl* owner_of(const clang::Expr* place) {
    for (;;) {
        place = place->IgnoreParenImpCasts();
        const auto* member = llvm::dyn_cast<clang::MemberExpr>(place);
        const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(place);
        if (member != nullptr && !member->isArrow()) {
            place = member->getBase();
        } else if (element != nullptr && element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType()) {
            place = element->getBase();
        } else {
            return variable_of(place);
        }
    }
}

}  // namespace

FunctionFacts::FunctionFacts(const clang::FunctionDecl& function) : function_(function) {
    const clang::Stmt* body = function.getBody();
    for (const auto* unary : nodes_in<clang::UnaryOperator>(body)) {
        if (unary->getOpcode() == clang::UO_AddrOf) addressed_.insert(owner_of(unary->getSubExpr()));
    }
    for (const clang::Stmt* assembly : nodes_in<clang::AsmStmt>(body)) {
        for (const clang::Stmt* operand : assembly->children())
            addressed_.insert(owner_of(llvm::cast<clang::Expr>(operand)));
    }
    for (const auto* binary : nodes_in<clang::BinaryOperator>(body)) {
        if (binary->getOpcode() == clang::BO_Assign) overwritten_.insert(target_of(*binary));
    }
    for (const clang::Expr* target : targets_in(body)) changed_.insert(variable_of(target));
    clang::CFG::BuildOptions options;
    options.setAllAlwaysAdd();
    graph_ = clang::CFG::buildCFG(&function, function.getBody(), &ast(), options);
}

bool FunctionFacts::escapes(const clang::VarDecl& variable) const {
    return !variable.hasLocalStorage() || addressed_.contains(&variable) || variable.hasAttr<clang::CleanupAttr>();
}

std::optional<long> FunctionFacts::constant_of(const clang::VarDecl& variable) const {
    const bool is_fixed =
        variable.getType().isConstQualified() || (!escapes(variable) && !changed_.contains(&variable));
    const clang::Expr* first = variable.getAnyInitializer();
    clang::Expr::EvalResult result;
    if (!is_fixed || variable.isWeak() || !scalar_of(variable.getType(), ast()) || first == nullptr ||
        !first->EvaluateAsInt(result, ast())) {
        return std::nullopt;
    }
    return result.Val.getInt().tryExtValue();
}

bool FunctionFacts::is_read_after(const clang::VarDecl& variable, const Region& region) const {
    if (escapes(variable) || !graph_) return true;
    const unsigned begin = offset_of(region.front()->getBeginLoc(), ast());
    const unsigned end = offset_of(region.back()->getEndLoc(), ast());
    const auto node_at = [](const clang::CFGBlock* block, std::size_t at) -> const clang::Stmt* {
        const auto element = (*block)[at].getAs<clang::CFGStmt>();
        return element ? element->getStmt() : nullptr;
    };
    const auto is_inside = [&](const clang::Stmt* node) {
        return node != nullptr && offset_of(node->getBeginLoc(), ast()) >= begin &&
               offset_of(node->getBeginLoc(), ast()) <= end;
    };

    using Position = std::tuple<const clang::CFGBlock*, std::size_t, bool>;  // The last: the region has been left.
    std::vector<Position> waiting;
    for (const clang::CFGBlock* block : *graph_) {
        for (std::size_t at = 0; at < block->size(); ++at) {
            if (is_inside(node_at(block, at))) waiting.emplace_back(block, at, false);
        }
    }
    std::set<Position> seen;
    while (!waiting.empty()) {
        auto [block, at, has_left] = waiting.back();
        waiting.pop_back();
        if (!seen.emplace(block, at, has_left).second) continue;
        if (at == block->size()) {
            for (const clang::CFGBlock* next : block->succs()) {
                if (next != nullptr) waiting.emplace_back(next, 0, has_left);
            }
            continue;
        }
        const clang::Stmt* node = node_at(block, at);
        has_left = has_left || !is_inside(node);
        if (has_left && node != nullptr) {
            const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(node);
            if (name != nullptr && variable_of(name) == &variable && !overwritten_.contains(name)) return true;
            const auto* declaration = llvm::dyn_cast<clang::DeclStmt>(node);
            if (declaration != nullptr && declaration->isSingleDecl() && declaration->getSingleDecl() == &variable)
                continue;
            if (variable_of(target_of(*node)) == &variable) continue;
        }
        waiting.emplace_back(block, at + 1, has_left);
    }
    return false;
}

}  // namespace pdlb::cc
