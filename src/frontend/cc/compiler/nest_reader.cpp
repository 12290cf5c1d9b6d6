#include "frontend/cc/compiler/nest_reader.hpp"

#include <fmt/core.h>

#include <span>
#include <utility>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/inductions.hpp"
#include "frontend/cc/compiler/math_library.hpp"
#include "frontend/cc/compiler/openmp.hpp"
#include "frontend/cc/compiler/pointer_picks.hpp"
#include "frontend/cc/compiler/pointer_swap.hpp"
#include "frontend/cc/compiler/statement_writer.hpp"
#include "frontend/cc/compiler/sums.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

constexpr long partial_sums = 16384;
constexpr std::size_t most_statements = 200;
constexpr std::size_t deepest_loops = 10;
constexpr const char* uncounted_reason =
    "a loop does not count from a known start, by a fixed step, between affine bounds; put its bounds in "
    "variables before it, and use no 'break'";

/// Takes loops and conditions apart for as long as they are affine. What is left are the nest's statements.
class NestReader {
public:
    NestReader(const FunctionFacts& facts, const Region& region, std::optional<std::size_t> spread_depth,
               const Arithmetic& arithmetic, const Team* team, Discoveries& discoveries)
        : scope_(facts, region, discoveries),
          helpers_(facts.ast(), scope_.nest, arithmetic),
          spread_depth_(spread_depth),
          whole_(region.size() == 1 ? region.front() : nullptr) {
        if (arithmetic.has_openmp) directives_.emplace(region, facts.ast());
        scope_.nest.uses_openmp = directives_ && directives_->starts_threads();
        if (team != nullptr) {
            read_for_team(*whole_, *team);
        } else {
            bind_entry_values(scope_, region);
            read_block(region, {}, false);
        }
        if (directives_) directives_->require_all_taken();
    }

    const Nest& nest() const { return scope_.nest; }

    Names spread_sums;
    Names ordered_sums;
    std::set<std::size_t> depths_with_sums;  // That may be spread.
    std::optional<Unfit> uncounted;
    std::vector<const clang::ForStmt*> hidden_loops;
    bool hides_called_loop = false;

private:
    static Position narrowed(Position position, const isl::set& where) {
        position.where = position.where.intersect(where).coalesce();
        return position;
    }

    void note_loops_in(const clang::Stmt* statement) {
        const std::vector<const clang::ForStmt*> own = nodes_in<clang::ForStmt>(statement);
        if (scope_.inlined.empty()) std::ranges::copy(own, std::back_inserter(hidden_loops));
        const auto has_loop = [](const clang::FunctionDecl* callee) {
            return !is_numeric(*callee) && !nodes_in<clang::ForStmt>(callee->getBody()).empty();
        };
        hides_called_loop = hides_called_loop || (!scope_.inlined.empty() && !own.empty()) ||
                            std::ranges::any_of(callees_of(statement), has_loop);
    }

    void add_whole(const clang::Stmt& statement, const Position& position) {
        note_loops_in(&statement);
        StatementWriter writer(scope_, helpers_, position);
        writer.finish(writer.statement(statement));
        if (scope_.nest.statements.size() > most_statements)
            scope_.refuse(statement, fmt::format("it has more than {} statements; split it", most_statements));
    }

    /// The test of `if (test) continue;`.
    static const clang::Expr* skip_test(const clang::Stmt& statement) {
        const auto* choice = llvm::dyn_cast<clang::IfStmt>(&statement);
        if (choice == nullptr || choice->getElse() != nullptr) return nullptr;
        const Region inside = statements_in(choice->getThen());
        return inside.size() == 1 && llvm::isa<clang::ContinueStmt>(inside[0]) ? choice->getCond() : nullptr;
    }

    /// If the first statement picks a pointer by an affine test, reads all of them once for each outcome, so that each
    /// statement has its own arrays. Each reading has its own copy of what they declare.
    bool read_for_each_pick(std::span<const clang::Stmt* const> statements, const Position& position,
                            bool is_loop_body) {
        for (const clang::Expr* expression : pointer_tests_in(*statements.front())) {
            const Condition test = condition_of(scope_, *expression);
            const Position holds = narrowed(position, test.may_hold);
            const Position fails = narrowed(position, always().subtract(test.may_hold));
            if (!test.is_exact || holds.where.is_empty() || fails.where.is_empty() ||
                declare_for_later(scope_, statements))
                continue;
            const Bindings known = scope_.bindings;
            read_block(statements, holds, is_loop_body);
            const Bindings after_first = std::exchange(scope_.bindings, known);
            read_block(statements, fails, is_loop_body);
            const Bindings after_second = scope_.bindings;
            scope_.bindings = known.unchanged_in(after_first).unchanged_in(after_second);
            bind_by_branch(scope_, {test.may_hold, always().subtract(test.may_hold), true}, after_first, after_second);
            return true;
        }
        return false;
    }

    void read_block(std::span<const clang::Stmt* const> statements, Position position, bool is_loop_body) {
        for (; !statements.empty(); statements = statements.subspan(1)) {
            const clang::Stmt& statement = *statements.front();
            scope_.where = position.where;
            if (read_for_each_pick(statements, position, is_loop_body)) return;
            if (!is_loop_body || !jumps_out(&statement, clang::Stmt::ContinueStmtClass)) {
                read(statement, position);
                continue;
            }
            const Condition skips =
                skip_test(statement) != nullptr ? condition_of(scope_, *skip_test(statement)) : Condition{};
            if (!skips.is_exact) {
                for (const clang::Stmt* skipped : statements) note_loops_in(skipped);
                StatementWriter writer(scope_, helpers_, position);
                return writer.finish(writer.skippable({statements.begin(), statements.end()}));
            }
            scope_.require_no_wrap(skips.wraps, position.where);
            position = narrowed(position, skips.may_fail);
        }
    }

    void read(const clang::Stmt& given, const Position& position) {
        const clang::Stmt& statement = *unlabelled(&given);
        scope_.where = position.where;
        const Sharing sharing = directives_ ? directives_->take(statement) : Sharing{};
        if (sharing.is_parallel || sharing.is_for) return read_shared(statement, sharing, position);
        if (team_) return read_in_team(statement, position);
        if (llvm::isa<clang::CompoundStmt>(statement)) return read_block(statements_in(&statement), position, false);
        if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement);
            loop != nullptr && read_loop(*loop, position, {}))
            return;
        if (read_memory_call(statement, position) || read_call(statement, position)) return;
        if (is_loop(statement) && !uncounted) {
            uncounted.emplace(uncounted_reason, line_of(statement, scope_.ast));
            if (&statement == whole_) throw Unfit(*uncounted);
        }
        const auto* choice = llvm::dyn_cast<clang::IfStmt>(&statement);
        const Condition test = choice != nullptr ? condition_of(scope_, *choice->getCond()) : Condition{};
        if (!test.is_exact) return add_whole(statement, position);

        scope_.require_no_wrap(test.wraps, position.where);
        const Bindings known = scope_.bindings;
        read(*choice->getThen(), narrowed(position, test.may_hold));
        const Bindings after_first = std::exchange(scope_.bindings, known);
        if (choice->getElse() != nullptr) read(*choice->getElse(), narrowed(position, test.may_fail));
        const Bindings after_second = std::exchange(scope_.bindings, known);
        if (position.where.is_subset(test.may_hold) || position.where.is_subset(test.may_fail)) {
            scope_.bindings = position.where.is_subset(test.may_hold) ? after_first : after_second;
            return;
        }
        scope_.bindings.forget_changes_in(choice);
        bind_by_branch(scope_, test, after_first, after_second);
    }

    Position inside(Position position, const Loop& loop, const isl::set& passes) {
        position.loops.push_back(scope_.nest.loops.size());
        scope_.nest.loops.push_back(loop);
        return narrowed(position, passes);
    }

    /// Reads the body of a function that has loops in place of a statement that only calls it.
    bool read_call(const clang::Stmt& statement, const Position& position) {
        const auto* expression = llvm::dyn_cast<clang::Expr>(&statement);
        const auto* call =
            expression != nullptr ? llvm::dyn_cast<clang::CallExpr>(expression->IgnoreParenCasts()) : nullptr;
        const clang::FunctionDecl* definition = call != nullptr ? definition_of(*call) : nullptr;
        if (definition == nullptr || !runs_a_loop(definition->getBody()) || position.where.is_empty()) return false;
        Region body = statements_in(definition->getBody());
        const auto* last = llvm::dyn_cast<clang::ReturnStmt>(body.back());
        if (nodes_in<clang::ReturnStmt>(definition->getBody()).size() != (last != nullptr ? 1 : 0) ||
            (last != nullptr && last->getRetValue() != nullptr && !last->getRetValue()->isEvaluatable(scope_.ast)))
            return false;
        if (last != nullptr) body.pop_back();

        StatementWriter writer(scope_, helpers_, position);
        writer.finish(writer.arguments(*call, *definition));
        scope_.inlined.push_back(definition);
        try {
            read_block(body, position, false);
        } catch (const Unfit& unfit) {
            throw Unfit(fmt::format("it calls '{}', where {}", definition->getNameAsString(), unfit.what()),
                        unfit.line);
        }
        scope_.inlined.pop_back();
        return true;
    }

    bool read_memory_call(const clang::Stmt& statement, const Position& position) {
        const std::optional<MemoryCall> call = MemoryCall::read(scope_, statement, position.where);
        if (!call || constant_value(call->count) == 1) return false;
        // What depends on data must be worked out once, before any element is written.
        bool depends_on_data = !call->from && !call->call->getArg(1)->isEvaluatable(scope_.ast);
        PlaceFinder places(scope_, [&](const clang::Expr&) {
            depends_on_data = true;
            return std::pair("0", Interval());
        });
        places.of_pointer(*call->to.pointer);
        if (call->from) places.of_pointer(*call->from->pointer);
        if (depends_on_data) return false;
        const Loop loop{scope_.nest.new_name("element"), false, line_of(statement, scope_.ast), true};
        const Position each = inside(position, loop, call->passes(loop.iterator));
        StatementWriter writer(scope_, helpers_, each);
        writer.finish(writer.one_element(*call, loop.iterator));
        return true;
    }

    /// Inside `parallel` and outside `for`, every thread runs each statement, so it may only set variables of its own.
    /// Those may count the passes of a loop, which all threads then make alike.
    void read_in_team(const clang::Stmt& statement, const Position& position) {
        if (llvm::isa<clang::CompoundStmt>(statement)) return read_block(statements_in(&statement), position, false);
        const auto is_own = [&](const clang::Expr* target) {
            return owner_of(target) != nullptr && team_->contains(owner_of(target));
        };
        const auto sets_only_own = [&](const clang::Stmt* part) {
            return nodes_in<clang::CallExpr>(part).empty() && std::ranges::all_of(targets_in(part), is_own);
        };
        if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement)) {
            if (sets_only_own(loop->getInit()) && sets_only_own(loop->getCond()) && sets_only_own(loop->getInc()) &&
                !jumps_out(loop->getBody(), clang::Stmt::ContinueStmtClass) && read_loop(*loop, position, {}))
                return;
        } else if (llvm::isa<clang::DeclStmt, clang::NullStmt, clang::Expr>(statement) && sets_only_own(&statement)) {
            return add_whole(statement, position);
        }
        scope_.refuse(statement,
                      "every thread runs a statement in it; give each loop its own '#pragma omp parallel for'");
    }

    void read_shared(const clang::Stmt& statement, Sharing sharing, const Position& position) {
        const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement);
        if (sharing.is_parallel == team_.has_value() || (sharing.is_for && loop == nullptr))
            scope_.refuse(statement, "its threads start elsewhere; use '#pragma omp parallel for'");
        if (sharing.is_parallel) {
            note_team_size(scope_, sharing, statement, position.loops.empty() && always().is_subset(position.where));
            team_has_many_threads_ = sharing.has_independent_passes;
        }
        sharing.has_independent_passes = sharing.has_independent_passes && team_has_many_threads_;
        if (!sharing.is_for) {
            const std::vector<const clang::VarDecl*> declared = declared_in(&statement);
            team_.emplace(declared.begin(), declared.end());
            team_->insert(sharing.privates.begin(), sharing.privates.end());
            scope_.with_private(sharing.privates, position.loops.size(), *team_,
                                [&] { read_in_team(statement, position); });
            return team_.reset();
        }
        require_no_carried_last_values(scope_, *loop, sharing);
        if (team_) require_no_own_steps(scope_, *loop, *team_);
        const auto team = std::exchange(team_, std::nullopt);
        if (!read_loop(*loop, position, sharing)) scope_.refuse(statement, uncounted_reason);
        team_ = team;
        check_truth_values(*loop, sharing, position);
    }

    /// What a `reduction` by `&&` or `||` makes of a value other than 0 or 1 depends on the host's compiler.
    void check_truth_values(const clang::ForStmt& loop, const Sharing& sharing, const Position& position) {
        for (const Sum& sum : sharing.reductions.empty() ? std::vector<Sum>{} : sums_in(loop)) {
            const auto reduction = sharing.reductions.find(sum.variable);
            if (reduction == sharing.reductions.end() || (reduction->second != "&&" && reduction->second != "||"))
                continue;
            if (scope_.is_addressed(*sum.variable))
                scope_.refuse(loop, fmt::format("it takes the address of '{}'", sum.variable->getNameAsString()));
            scope_.where = position.where;
            const std::size_t total = scope_.variable_for(path_of_sum(sum, loop));
            StatementWriter writer(scope_, helpers_, position);
            writer.use(total, true, false);
            writer.finish(fault_line(fmt::format("{0} != 0 && {0} != 1", scope_.nest.variables[total].name)));
        }
    }

    void read_for_team(const clang::Stmt& loop, const Team& team) {
        scope_.nest.varying_names = team.varying_names;
        Sharing sharing = directives_->take(loop);
        std::ranges::copy(team.temporaries, std::back_inserter(sharing.privates));
        team_has_many_threads_ = team.has_independent_passes;
        team_.emplace();
        read_shared(loop, sharing, {});
    }

    std::vector<Sum> sums_to_spread(std::vector<Sum> sums, const Position& position, const Sharing& sharing) {
        std::erase_if(sums, [&](const Sum& sum) {
            if (scope_.is_addressed(*sum.variable) || position.sums.contains(sum.variable) ||
                std::ranges::count(sharing.privates, sum.variable) > 0)
                return true;
            const bool must_keep_order = sum.depends_on_order && !helpers_.arithmetic.may_reorder_sums &&
                                         !sharing.reductions.contains(sum.variable);
            if (must_keep_order && position.loops.empty()) ordered_sums.push_back(sum.variable->getNameAsString());
            if (!must_keep_order) depths_with_sums.insert(position.loops.size());
            return must_keep_order || position.loops.size() != spread_depth_;
        });
        return sums;
    }

    /// Each term of an ordered sum is worked out where it stands and added at the end, so that only the additions need
    /// keep their order.
    void read_pass(const clang::ForStmt& loop, const Position& position) {
        const Region body =
            directives_ ? directed_statements_in(loop.getBody(), scope_.ast) : statements_in(loop.getBody());
        const auto is_ordered = [&](const clang::Stmt* statement) {
            return term_in(*statement) != nullptr && long_sums_.contains(variable_of(target_of(*statement)));
        };
        const auto picks = [](const clang::Stmt* statement) { return !pointer_tests_in(*statement).empty(); };
        if (std::ranges::none_of(body, is_ordered) || jumps_out(loop.getBody(), clang::Stmt::ContinueStmtClass) ||
            std::ranges::any_of(body, picks) || team_)
            return read_block(body, position, true);
        std::vector<std::pair<const clang::Stmt*, std::size_t>> terms;
        for (auto rest = body.begin(); rest != body.end();) {
            const auto addition = std::find_if(rest, body.end(), is_ordered);
            read_block({rest, addition}, position, true);
            if (addition == body.end()) break;
            scope_.where = position.where;
            StatementWriter writer(scope_, helpers_, position);
            terms.emplace_back(*addition, writer.finish_term(*term_in(**addition)));
            rest = addition + 1;
        }
        for (const auto& [addition, term] : terms) {
            StatementWriter writer(scope_, helpers_, position);
            writer.finish(writer.with_term(*addition, *term_in(*addition), term));
        }
    }

    /// The ordered sums of a loop that also writes arrays, unless each pass of a loop round it could have its own.
    void note_long_sums(const clang::ForStmt& loop, const std::vector<Sum>& sums, const Position& position) {
        const auto is_element = [](const clang::Expr* target) { return variable_of(target) == nullptr; };
        const auto* outer = llvm::dyn_cast_or_null<clang::ForStmt>(whole_);
        const auto only_repeats = [&] {
            return outer != nullptr && std::ranges::count(nodes_in<clang::DeclRefExpr>(outer->getBody()),
                                                          setting_in(outer->getInit()).first, variable_of) == 0;
        };
        if (sums.empty() || position.loops.size() > 1 || (!position.loops.empty() && !only_repeats()) ||
            helpers_.arithmetic.may_reorder_sums || std::ranges::none_of(targets_in(&loop), is_element))
            return;
        for (const Sum& sum : sums) {
            if (sum.kind == Sum::Kind::total && sum.depends_on_order && !scope_.is_addressed(*sum.variable) &&
                changes_in(loop, sum.variable) == 1)
                long_sums_.insert(sum.variable);
        }
    }

    /// Under `sharing`, each pass has its own private variables. With static chunks, a program may count on their
    /// keeping their values, so there they are the thread's.
    void read_body(const clang::ForStmt& loop, Position position, Sharing sharing) {
        if (!sharing.is_for) return read_pass(loop, position);
        position.is_independent = position.is_independent || sharing.has_independent_passes;
        if (--sharing.collapsed > 0) {
            const Region inner = statements_in(loop.getBody());
            if (inner.size() != 1 || !llvm::isa<clang::ForStmt>(inner.front()) ||
                !read_loop(*llvm::cast<clang::ForStmt>(inner.front()), position, sharing))
                scope_.refuse(loop, uncounted_reason);
            return;
        }
        std::erase_if(sharing.privates,
                      [&](const clang::VarDecl* each) { return scope_.bindings.replaced.contains(each); });
        scope_.with_private(sharing.privates, sharing.has_static_chunks ? 0 : position.loops.size(),
                            {sharing.privates.begin(), sharing.privates.end()},
                            [&] { read_block(statements_in(loop.getBody()), position, true); });
    }

    /// Stores the value that its binding gives a variable.
    void store(const Path& path, const Index& value, const Position& position) {
        const std::size_t variable = scope_.variable_for(path);
        StatementWriter writer(scope_, helpers_, position);
        writer.use(variable, false, true);
        writer.finish(fmt::format("{} = {};\n", scope_.nest.variables[variable].name, value.text(position.where)));
    }

    bool read_loop(const clang::ForStmt& loop, const Position& position, Sharing sharing) {
        const Bindings at_start = scope_.bindings;
        const std::size_t statements = scope_.nest.statements.size();
        const bool has_plain_start = CountedLoop::has_plain_start(loop);
        if (!has_plain_start && loop.getInit() != nullptr) add_whole(*loop.getInit(), position);
        Bindings known = scope_.bindings;
        const RepeatedChanges changes(scope_, loop);
        const std::string iterator = scope_.nest.new_name(CountedLoop::name_in(loop));
        const std::optional<CountedLoop> form = CountedLoop::read(scope_, loop, iterator);
        const std::vector<Sum> all_sums = form ? sums_in(loop) : std::vector<Sum>{};
        std::optional<Inductions> inductions;
        if (form) {
            inductions.emplace(scope_, loop, *form, known, [&](const clang::VarDecl& variable) {
                return !sharing.is_for && std::ranges::count(all_sums, &variable, &Sum::variable) == 0;
            });
        }
        if (!form || !form->last || !inductions->cover_step()) {
            scope_.bindings = at_start;
            scope_.nest.statements.erase(scope_.nest.statements.begin() + long(statements),
                                         scope_.nest.statements.end());
            return false;
        }
        const std::set<const clang::VarDecl*> unstored = scope_.unstored;
        std::ranges::copy(inductions->integers(), std::inserter(scope_.unstored, scope_.unstored.end()));
        inductions->bind_after(form->passes_before(parameter(iterator)));
        for (const clang::VarDecl* variable : inductions->integers())
            scope_.require_no_wrap(scope_.bindings.numbers.at(variable).wraps, position.where);
        if (position.loops.size() >= deepest_loops)
            scope_.refuse(loop, fmt::format("its loops are more than {} deep", deepest_loops));
        scope_.require_no_wrap(form->wraps, position.where);
        const Loop own{iterator, form->step < 0, line_of(loop, scope_.ast),
                       sharing.is_for && sharing.has_independent_passes, sharing.is_for};
        const bool has_own_variable = std::ranges::count(declared_in(loop.getInit()), form->variable) > 0;
        const bool is_private =
            sharing.is_for &&
            (has_own_variable || !(sharing.is_simd || sharing.last_privates.contains(form->variable)));
        // With no pass, OpenMP does not say what the variables are afterwards.
        if (sharing.is_for && (!is_private || !sharing.last_privates.empty()))
            scope_.require_no_wrap(form->last->eq_set(form->first), position.where);
        if (is_private) sharing.privates.push_back(form->variable);
        const std::vector<Sum> sums = sums_to_spread(all_sums, position, sharing);
        const std::optional<PointerSwap> swap =
            &loop == whole_ && !sharing.is_for && !team_ ? PointerSwap::in(loop) : std::nullopt;
        const std::set<const clang::VarDecl*> long_sums = long_sums_;
        if (!sharing.is_for) note_long_sums(loop, all_sums, position);
        if (swap) {
            read_swapping_loop(loop, *form, *swap, inside(position, own, form->passes));
        } else if (sums.empty()) {
            read_body(loop, inside(position, own, form->passes), sharing);
        } else {
            read_spread_loop(loop, *form, own, sums, position, sharing, *inductions);
        }

        long_sums_ = long_sums;
        known.forget_changes_in(&loop);
        scope_.bindings = known;
        changes.bind_afterwards();
        inductions->bind_after(form->passes_before(*form->last));
        scope_.unstored = unstored;
        for (const clang::VarDecl* variable : inductions->integers()) {
            const std::vector<const clang::Expr*> targets = targets_in(&loop);
            if (unstored.contains(variable)) continue;
            store(*scope_.path_of(**std::ranges::find(targets, variable, variable_of)),
                  scope_.bindings.numbers.at(variable), position);
        }
        if (!has_own_variable && !is_private)
            store(*scope_.path_of(*form->name), form->value_at(*form->last, scope_.nest.sizes), position);
        return true;
    }

    /// Reads the body once for the even passes and once for the odd, so that each statement has its own arrays.
    void read_swapping_loop(const clang::ForStmt& loop, const CountedLoop& form, const PointerSwap& swap,
                            const Position& body) {
        const auto is_odd = [&](const isl::pw_aff& value) {
            return value.sub(form.first).mod(2 * std::abs(form.step)).eq_set(constant(std::abs(form.step)));
        };
        if (scope_.is_local(*variable_of(swap.first)) || scope_.is_local(*variable_of(swap.second)))
            scope_.refuse(loop, "it swaps pointers of its own");
        scope_.require_unread_later(*swap.spare, loop);
        for (const clang::Expr* pointer : {swap.first, swap.second}) scope_.note_use(Path(*variable_of(pointer)), true);
        const isl::set odd = is_odd(parameter(scope_.nest.loops[body.loops.back()].iterator));
        const Bindings at_start = scope_.bindings;
        for (const bool starts_swapped : {false, true}) {
            const Position passes = narrowed(body, starts_swapped ? odd : always().subtract(odd));
            const auto read_part = [&](const Region& part, bool is_swapped) {
                const auto [first, second] = std::pair(variable_of(swap.first), variable_of(swap.second));
                scope_.bindings.bind(first, Place::at(Path(is_swapped ? *second : *first)));
                scope_.bindings.bind(second, Place::at(Path(is_swapped ? *first : *second)));
                scope_.bindings.forget(swap.spare);
                read_block(part, passes, false);
            };
            scope_.bindings = at_start;
            read_part(swap.before, starts_swapped);
            read_part(swap.after, !starts_swapped);
        }
        scope_.nest.exchange = {scope_.spelling(*swap.first), scope_.spelling(*swap.second), is_odd(*form.last)};
    }

    Path path_of_sum(const Sum& sum, const clang::ForStmt& loop) const {
        const std::vector<const clang::Expr*> targets = targets_in(&loop);
        return *scope_.path_of(**std::ranges::find(targets, sum.variable, variable_of));
    }

    /// Distributes the passes over lanes, each with its own partial sums, and then adds those up.
    void read_spread_loop(const clang::ForStmt& loop, const CountedLoop& form, const Loop& own,
                          const std::vector<Sum>& sums, const Position& position, const Sharing& sharing,
                          const Inductions& inductions) {
        Nest& nest = scope_.nest;
        const Loop round{nest.new_name("round"), false, own.line, own.is_independent, own.is_shared};
        const Loop lane{nest.new_name("lane"), false, own.line, own.is_independent, own.is_shared};
        const isl::pw_aff in_round = parameter(lane.iterator);
        const isl::pw_aff value =
            parameter(round.iterator).scale(partial_sums).add(in_round).scale(form.step).add(form.first);
        const isl::set is_lane = in_round.ge_set(constant(0)).intersect(in_round.lt_set(constant(partial_sums)));
        const isl::set passes =
            without(form.passes.intersect(parameter(own.iterator).eq_set(value)).intersect(is_lane), own.iterator);
        const isl::set lanes = without(passes.intersect(parameter(round.iterator).eq_set(constant(0))), round.iterator);
        nest.inner_iterators.push_back(own.iterator);
        Index dealt = form.value_at(value, nest.sizes);
        dealt.most = scope_.bindings.numbers.at(form.variable).most;
        scope_.bindings.bind(form.variable, dealt);
        inductions.bind_after(form.passes_before(value));

        std::vector<std::size_t> parts;
        const Position before = inside(position, lane, lanes);
        for (const Sum& sum : sums) {
            const std::size_t total = scope_.variable_for(path_of_sum(sum, loop));
            const Scalar type = nest.variables[total].type;
            parts.push_back(nest.variables.size());
            nest.variables.push_back({nest.new_name(sum.variable->getNameAsString() + "_parts"), "", type, partial_sums,
                                      position.loops.size()});
            nest.variables.back().own_name = nest.variables[total].own_name;
            StatementWriter writer(scope_, helpers_, before);
            writer.use(parts.back(), false, true, before.loops.back());
            if (sum.start().empty()) writer.use(total, true, false);
            writer.finish(fmt::format("{}[{}] = {};\n", nest.variables.back().name, lane.iterator,
                                      sum.start().empty() ? nest.variables[total].name : sum.start()));
            spread_sums.push_back(sum.variable->getNameAsString());
        }
        Position during = inside(inside(position, round, always()), lane, passes);
        for (std::size_t at = 0; at < sums.size(); ++at)
            during.sums[sums[at].variable] = {parts[at], during.loops.back()};
        read_body(loop, during, sharing);

        const Position after = inside(position, lane, lanes);
        for (std::size_t at = 0; at < sums.size(); ++at) {
            const std::size_t total = scope_.variable_for(path_of_sum(sums[at], loop));
            StatementWriter writer(scope_, helpers_, after);
            writer.use(parts[at], true, false, after.loops.back());
            writer.use(total, true, true);
            const std::string& whole = nest.variables[total].name;
            const std::string part = fmt::format("{}[{}]", nest.variables[parts[at]].name, lane.iterator);
            // Which of two equal zeros a greatest or least value takes depends on the order.
            const bool must_check = is_floating(nest.variables[total].type) && !helpers_.arithmetic.may_reorder_sums &&
                                    !sharing.reductions.contains(sums[at].variable);
            writer.finish((must_check ? fault_line(tie_fault(whole, part)) : "") + sums[at].taking_in(whole, part));
            nest.statements.back().joins_parts = true;
        }
    }

    Scope scope_;
    Helpers helpers_;
    std::optional<std::size_t> spread_depth_;
    const clang::Stmt* whole_;  // The region, if it is one statement.
    std::optional<Directives> directives_;
    std::set<const clang::VarDecl*> long_sums_;  // Of the loops round the present point.
    /// Inside `parallel` and outside `for`: the variables that each thread has for itself.
    std::optional<std::set<const clang::VarDecl*>> team_;
    bool team_has_many_threads_ = false;  // Of the latest `parallel`.
};

ReadRegion read_forms(const FunctionFacts& facts, const Region& region, const Arithmetic& arithmetic, const Team* team,
                      Discoveries& discoveries) {
    const NestReader in_order(facts, region, std::nullopt, arithmetic, team, discoveries);
    ReadRegion result{{in_order.nest()},         {{}}, in_order.ordered_sums, in_order.uncounted, in_order.hidden_loops,
                      in_order.hides_called_loop};
    for (const std::size_t depth : {0, 1}) {
        if (!in_order.depths_with_sums.contains(depth)) continue;
        const NestReader spread(facts, region, depth, arithmetic, team, discoveries);
        result.forms.push_back(spread.nest());
        result.spread_sums.push_back(spread.spread_sums);
    }
    return result;
}

}  // namespace

ReadRegion read_region(const FunctionFacts& facts, const Region& region, const Arithmetic& arithmetic,
                       const Team* team) {
    Discoveries discoveries;
    for (;;) {
        try {
            return read_forms(facts, region, arithmetic, team, discoveries);
        } catch (const Reread&) {
            continue;
        }
    }
}

}  // namespace pdlb::cc
