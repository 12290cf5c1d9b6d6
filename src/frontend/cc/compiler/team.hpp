#pragma once

#include <vector>

#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

/// What holds for a loop under `#pragma omp for` that is to be a nest by itself, so that all the threads of a team come
/// to its call site.
struct Team {
    /// `parallel` is the statement that starts the threads, or null if some caller does. Throws Unfit.
    Team(const FunctionFacts& facts, const clang::ForStmt& loop, const clang::Stmt* parallel);

    /// Each thread's own variables that the loop sets. No value of theirs outlasts a pass.
    std::vector<const clang::VarDecl*> temporaries;
    /// The names whose values could differ between the threads.
    std::set<std::string> varying_names;
    /// False if the program may count on there being one thread, so that passes are free to collide.
    bool has_independent_passes = false;
};

// These are for any nest with directives. They throw Unfit.

/// The nest has one copy of a `lastprivate` variable, so no pass may need what an earlier one has left in it.
void require_no_carried_last_values(const Scope& scope, const clang::ForStmt& loop, const Sharing& sharing);
/// No variable of the threads' `own` may step with a shared loop. Such a one is not stored, so the plan, which checks
/// the others, cannot see it.
void require_no_own_steps(const Scope& scope, const clang::ForStmt& loop, const std::set<const clang::VarDecl*>& own);
/// Has the call site work out the number of threads that `parallel` starts.
void note_team_size(Scope& scope, const Sharing& sharing, const clang::Stmt& parallel, bool is_sure_to_run);

}  // namespace pdlb::cc
