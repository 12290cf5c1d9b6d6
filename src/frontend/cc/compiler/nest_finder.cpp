#include "frontend/cc/compiler/nest_finder.hpp"

#include <fmt/core.h>

#include "frontend/cc/compiler/nest_reader.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/time_limit.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// Planning takes time with the square of the statements.
constexpr std::size_t most_joined_statements = 24;

class NestFinder {
public:
    NestFinder(const clang::FunctionDecl& function, const Arithmetic& arithmetic, const Region& followers = {})
        : facts_(function, arithmetic.has_openmp), arithmetic_(arithmetic), follows_(!followers.empty()) {
        follows_ ? search_block(followers) : search(function.getBody());
    }

    std::vector<Finding> findings;

private:
    struct Attempt {
        Finding finding;
        bool may_hold_others = true;  // A loop inside might still do.
    };

    void refuse_if_any_is_parallel(const std::vector<const clang::ForStmt*>& loops) const {
        for (const clang::ForStmt* loop : loops) {
            if (!attempt({loop}).finding.plan) continue;
            throw Unfit("a loop inside it, which does not always run, does better alone", line_of(*loop, facts_.ast()));
        }
    }

    /// With `parallel`, which is null where a caller starts the threads, the region is one loop that a team shares.
    Attempt attempt(const Region& region, std::optional<const clang::Stmt*> parallel = std::nullopt) const {
        Attempt result{{region}};
        ReadRegion read;
        try {
            std::optional<Team> team;
            if (parallel) team.emplace(facts_, llvm::cast<clang::ForStmt>(*region.front()), *parallel);
            with_time_limit([&] { read = read_region(facts_, region, arithmetic_, team ? &*team : nullptr); });
            const PlannedNest plan(read.forms, follows_);
            if ((!read.hidden_loops.empty() || read.hides_called_loop) && plan.has_thin_loop()) {
                if (read.hides_called_loop) throw Unfit("a function that it calls has loops that do better alone");
                refuse_if_any_is_parallel(read.hidden_loops);
            }
            result.finding.plan.emplace(plan);
            const Names& spread = read.spread_sums[result.finding.plan->form()];
            if (!spread.empty())
                result.finding.notes.push_back(fmt::format("'{}' is worked out in parts", join(spread, "', '")));
        } catch (const Unfit& thrown) {
            const bool is_serial = thrown.what() == no_parallel_work;
            const Unfit& unfit = is_serial && read.uncounted ? *read.uncounted : thrown;
            result.may_hold_others = !is_serial || read.uncounted || !read.hidden_loops.empty();
            std::string reason = unfit.what();
            if (unfit.line != 0 && unfit.line != line_of(*region.front(), facts_.ast()))
                reason += fmt::format(" (line {})", unfit.line);
            result.finding.notes.push_back(reason);
        }
        if (!read.ordered_sums.empty()) {
            result.finding.notes.push_back(fmt::format("'{}' is worked out in order; --reorder-sums allows any order",
                                                       join(read.ordered_sums, "', '")));
        }
        return result;
    }

    static std::size_t assignments_in(const Region& region) {
        std::size_t count = 0;
        for (const clang::Stmt* statement : region) {
            for (const auto* binary : nodes_in<clang::BinaryOperator>(statement))
                count += binary->isAssignmentOp() && variable_of(binary->getLHS()) == nullptr ? 1 : 0;
        }
        return count;
    }

    /// `run` has loops that can each be planned, at `positions` in the block.
    void add_joined(const Region& block, const std::vector<Finding>& run, const std::vector<std::size_t>& positions) {
        for (std::size_t first = 0; first < run.size();) {
            std::size_t last = run.size() - 1;
            for (; last > first; --last) {
                const Region region(block.begin() + long(positions[first]), block.begin() + long(positions[last]) + 1);
                if (assignments_in(region) > most_joined_statements) continue;
                const Attempt together = attempt(region);
                if (!together.finding.plan) continue;
                findings.push_back(together.finding);
                break;
            }
            if (last == first) findings.push_back(run[first]);
            first = last + 1;
        }
    }

    /// Whether it is a loop under `#pragma omp for` alone.
    bool is_shared_loop(const clang::Stmt& statement) const {
        if (!arithmetic_.has_openmp || !llvm::isa<clang::ForStmt>(statement)) return false;
        const std::vector<Clause> clauses = clauses_before(statement, facts_.ast());
        return !clauses.empty() && clauses.front().name == "for";
    }

    /// `statement` has a directive, and is left alone as a whole.
    void search_team(const clang::Stmt& statement) {
        const std::vector<Clause> clauses = clauses_before(statement, facts_.ast());
        const bool starts_team = !clauses.empty() && clauses.front().name == "parallel" &&
                                 std::all_of(clauses.begin() + 1, clauses.end(), [](const Clause& clause) {
                                     return names_in(
                                                "shared private firstprivate default reduction num_threads if "
                                                "proc_bind copyin")
                                         .contains(clause.name.str());
                                 });
        for (const auto* loop : nodes_in<clang::ForStmt>(&statement)) {
            if (loop == &statement || !has_directive(*loop, facts_.ast())) continue;
            if (starts_team && is_shared_loop(*loop)) {
                findings.push_back(attempt({loop}, &statement).finding);
            } else {
                findings.push_back({{loop}, {}, {"it is inside another OpenMP construct, which is left alone"}});
            }
        }
    }

    void search_block(const Region& block) {
        std::vector<Finding> run;
        std::vector<std::size_t> positions;
        for (std::size_t position = 0; position < block.size(); ++position) {
            const clang::Stmt& statement = *block[position];
            const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
            // Any other statement under a directive is run by many threads, or by a part of them.
            const bool is_directed = arithmetic_.has_openmp && has_directive(statement, facts_.ast());
            if (llvm::isa<clang::NullStmt>(statement) || (expression != nullptr && target_of(*expression) != nullptr))
                continue;
            if (is_shared_loop(statement)) {
                add_joined(block, std::exchange(run, {}), std::exchange(positions, {}));
                findings.push_back(attempt({&statement}, nullptr).finding);
                continue;
            }
            const Attempt alone =
                llvm::isa<clang::ForStmt>(statement) || (is_directed && !nodes_in<clang::ForStmt>(&statement).empty())
                    ? attempt({&statement})
                    : Attempt{};
            if (alone.finding.plan) {
                run.push_back(alone.finding);
                positions.push_back(position);
                continue;
            }
            add_joined(block, std::exchange(run, {}), std::exchange(positions, {}));
            if (!alone.finding.region.empty()) findings.push_back(alone.finding);
            if (llvm::isa<clang::WhileStmt>(statement))
                findings.push_back({{&statement}, {}, {"it is not a 'for' loop; if it counts, write it as one"}});
            if (is_directed) search_team(statement);
            if (alone.may_hold_others && !is_directed) search(&statement);
        }
        add_joined(block, run, positions);
    }

    void search(const clang::Stmt* statement) {
        if (llvm::isa<clang::Expr, clang::DeclStmt>(statement)) return;
        if (llvm::isa<clang::CompoundStmt>(statement)) return search_block(statements_in(statement));
        for (const clang::Stmt* child : statement->children()) {
            if (child == nullptr) continue;
            search_block(arithmetic_.has_openmp ? directed_statements_in(child, facts_.ast()) : statements_in(child));
        }
    }

    FunctionFacts facts_;
    Arithmetic arithmetic_;
    bool follows_;
};

}  // namespace

std::vector<Finding> find_nests(const clang::FunctionDecl& function, const Arithmetic& arithmetic) {
    const clang::Stmt* body = function.getBody();
    const bool has_loop = !nodes_in<clang::ForStmt>(body).empty() || !nodes_in<clang::WhileStmt>(body).empty();
    return has_loop ? NestFinder(function, arithmetic).findings : std::vector<Finding>{};
}

std::vector<Finding> find_followers(const clang::FunctionDecl& function, const Region& loops,
                                    const Arithmetic& arithmetic) {
    return NestFinder(function, arithmetic, loops).findings;
}

}  // namespace pdlb::cc
