#pragma once

// Lets nests leave their arrays on the GPU throughout a loop of the host's. In such a loop, and in the functions with
// nests that it calls, all other code first tells the library what it needs back. pdlb/nest.h has the contract.

#include "frontend/cc/compiler/holding_calls.hpp"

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

/// It is empty if the file's deadline passes.
HoldingPlan plan_holding(const HoldingFile& file);

}  // namespace pdlb::cc
