#pragma once

#include <clang/Analysis/CFG.h>

#include <memory>
#include <set>

#include "frontend/cc/compiler/syntax.hpp"

namespace pdlb::cc {

/// Statements that follow each other in one block.
using Region = std::vector<const clang::Stmt*>;

/// What the rest of a function does with the variables of a region.
class FunctionFacts {
public:
    explicit FunctionFacts(const clang::FunctionDecl& function);

    clang::ASTContext& ast() const { return function_.getASTContext(); }
    /// Whether a pointer, or another function, could reach it.
    bool escapes(const clang::VarDecl& variable) const;
    /// The value of an integer variable that is initialised and never assigned again.
    std::optional<long> constant_of(const clang::VarDecl& variable) const;
    /// Whether the value that it has after the region may be read.
    bool is_read_after(const clang::VarDecl& variable, const Region& region) const;

private:
    const clang::FunctionDecl& function_;
    std::unique_ptr<clang::CFG> graph_;
    std::set<const clang::VarDecl*> addressed_;
    std::set<const clang::VarDecl*> changed_;
    std::set<const clang::Stmt*> overwritten_;  // Names on the left of a plain assignment.
};

}  // namespace pdlb::cc
