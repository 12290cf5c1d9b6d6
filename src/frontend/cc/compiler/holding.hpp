#pragma once

// Lets nests leave their arrays on the GPU throughout a loop of the host's. In such a loop, and in the functions with
// nests that it calls, all other code first tells the library what it needs back. pdlb/nest.h has the contract.

#include <set>

#include "frontend/cc/compiler/host_accesses.hpp"

namespace pdlb::cc {

/// C to put round a statement or an expression.
struct Wrapping {
    const clang::Stmt* node = nullptr;
    std::string before;
    std::string after;
    bool is_statement = true;  ///< It takes in the directives before it, and the semicolon after it.
};

struct HoldingPlan {
    std::vector<Wrapping> wrappings;
    std::vector<std::pair<const clang::Stmt*, Names>> notes;  ///< For the user, by loop.
    /// Those of the file's tiny loops that bring the arrays back, in runs of neighbours.
    std::vector<std::pair<const clang::FunctionDecl*, std::vector<const clang::Stmt*>>> tiny_loops;
};

struct HoldingFile {
    const std::string& text;
    const std::vector<const clang::FunctionDecl*>& functions;
    /// The statements of the nests whose call sites can hold arrays, each with the first of its nest.
    const std::map<const clang::Stmt*, const clang::Stmt*>& nests;
    const std::set<const clang::Stmt*>& tiny_loops;  ///< Left alone for their size, but they might follow.
    bool has_openmp = false;
    bool is_for_shared_library = false;
    double deadline = 0;  ///< If `processor_time` comes to it, the plan is empty.
};

HoldingPlan plan_holding(const HoldingFile& file);

}  // namespace pdlb::cc
