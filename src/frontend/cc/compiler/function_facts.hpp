#pragma once

#include <clang/Analysis/CFG.h>

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "frontend/cc/compiler/syntax.hpp"

namespace pdlb::cc {

/// Statements that follow each other in one block.
using Region = std::vector<const clang::Stmt*>;

/// What the rest of a function does with the variables of a region.
class FunctionFacts {
public:
    FunctionFacts(const clang::FunctionDecl& function, bool has_openmp);

    clang::ASTContext& ast() const { return function_.getASTContext(); }
    const clang::FunctionDecl& function() const { return function_; }
    /// Whether the name of a variable that another function uses means the same throughout this one.
    bool can_name(const clang::VarDecl& global) const;
    /// Whether a pointer, or another function, could reach it.
    bool escapes(const clang::VarDecl& variable) const;
    /// Whether such a pointer could outlast the call that it is passed to, as none does in `swap(&a, &b)`.
    bool may_stay_pointed_to(const clang::VarDecl& variable) const;
    /// The value of an integer variable that is initialised and never assigned again.
    std::optional<long> constant_of(const clang::VarDecl& variable) const;
    /// Whether it is an array of the function's own to which no pointer is kept, and which only the region reads from
    /// then on.
    bool is_temporary(const clang::VarDecl& array, const Region& region) const;
    /// Whether the value that it has after the region may be read.
    bool is_read_after(const clang::VarDecl& variable, const Region& region) const;
    /// Whether a value that a pass of a shared loop leaves in a thread's own variable may be read, by a later pass or
    /// in the rest of `whole`.
    bool outlasts_pass(const clang::VarDecl& variable, const clang::ForStmt& loop, const clang::Stmt& whole) const;

private:
    bool starts_between(const clang::Stmt* node, unsigned begin, unsigned end) const;
    bool reaches_read(const clang::VarDecl& variable, const Region& region, bool counts_region) const;

    const clang::FunctionDecl& function_;
    std::unique_ptr<clang::CFG> graph_;
    std::set<const clang::VarDecl*> addressed_;
    std::set<const clang::VarDecl*> only_lent_;
    std::set<const clang::VarDecl*> changed_;
    std::set<const clang::VarDecl*> read_unseen_;  // They may be read where the graph does not name them.
    std::set<std::string> own_names_;
    // Clang's tree has nothing of OpenMP, whose clauses may read a variable, and whose threads may have their own.
    std::set<std::string> directive_names_;
    std::map<const clang::Stmt*, const clang::Stmt*> directed_;  // To the innermost statement with a directive.
    mutable std::map<std::pair<const clang::VarDecl*, Region>, bool> known_reads_;
    mutable std::unordered_map<const clang::Stmt*, unsigned> starts_;
    std::set<const clang::Stmt*> overwritten_;  // Names on the left of a plain assignment.
};

}  // namespace pdlb::cc
