#pragma once

#include <map>
#include <set>
#include <string>

#include "compiler/syntax.hpp"
#include "polyhedral/nest.hpp"

namespace pdlb::core {

/// The functions that a nest may call: those of <math.h> that OpenCL C has, and the program's own pure ones, which it
/// adds to the nest.
class Helpers {
public:
    struct Callee {
        std::string name;
        Operations operations;
    };

    /// A program that looks at errno could tell that a device's functions do not set it.
    Helpers(clang::ASTContext& ast, Nest& nest, bool needs_errno) : ast_(ast), nest_(nest), needs_errno_(needs_errno) {}

    /// Throws Unfit.
    const Callee& callee_of(const clang::CallExpr& call);

private:
    Callee from_library(const clang::CallExpr& call, const std::string& name);
    Callee from_definition(const clang::FunctionDecl& definition);

    clang::ASTContext& ast_;
    Nest& nest_;
    bool needs_errno_;
    std::map<std::string, Callee> known_;
    std::set<const clang::FunctionDecl*> open_;
};

}  // namespace pdlb::core
