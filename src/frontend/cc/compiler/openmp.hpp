#pragma once

// OpenMP's directives, read from the preprocessed text. Clang is not told of them, so it gives the plain loops.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/cc/compiler/function_facts.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// A word of a directive, and what stands in parentheses after it.
struct Clause {
    llvm::StringRef name;
    llvm::StringRef argument;
};

/// What the directives before one statement say.
struct Sharing {
    bool is_parallel = false;  ///< A team of threads runs it.
    bool is_for = false;       ///< The team shares its passes.
    /// False if a clause may keep some passes on one thread, so that they are free to collide.
    bool has_independent_passes = true;
    bool has_static_chunks = false;  ///< Its schedule says which passes follow each other on one thread.
    std::string team_size = "omp_get_max_threads()";
    std::string condition;  ///< Of its `if` clause.
    bool is_simd = false;   ///< So its loops' variables keep their last values.
    std::size_t collapsed = 1;
    std::vector<const clang::VarDecl*> privates;
    std::set<const clang::VarDecl*> last_privates;
    std::map<const clang::VarDecl*, std::string> reductions;  ///< With the operator.
};

bool has_directive(const clang::Stmt& statement, const clang::ASTContext& ast);
/// As `statements_in`, but a block under a directive stays whole.
Region directed_statements_in(const clang::Stmt* body, const clang::ASTContext& ast);
/// Those of all the directives that apply to a statement.
std::vector<Clause> clauses_before(const clang::Stmt& statement, const clang::ASTContext& ast);
std::vector<std::vector<Clause>> directives_inside(const clang::Stmt& statement, const clang::ASTContext& ast);
/// Whether the text starts with a barrier, which does not apply to the statement after it.
bool is_barrier(llvm::StringRef text);
std::set<std::string> names_in_directives(const clang::Stmt& body, const clang::ASTContext& ast);

/// The directives of a region, and of the functions that it calls. Its methods throw Unfit.
class Directives {
public:
    /// It takes only `parallel`, `for` and `simd`.
    Directives(const Region& region, const clang::ASTContext& ast);

    bool starts_threads() const { return !offsets_.empty(); }
    Sharing take(const clang::Stmt& statement);
    /// One that was not taken stands where a kernel cannot follow it.
    void require_all_taken() const;

private:
    const clang::ASTContext& ast_;
    std::set<std::size_t> offsets_;  // Of all but `simd`, which the order of the text satisfies.
    std::set<std::size_t> taken_;
};

}  // namespace pdlb::cc
