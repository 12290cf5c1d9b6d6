#include "frontend/cc/compiler/nest_reader.hpp"

#include <fmt/core.h>

#include <span>
#include <utility>

#include "frontend/cc/compiler/counted_loop.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/math_library.hpp"
#include "frontend/cc/compiler/pointer_swap.hpp"
#include "frontend/cc/compiler/statement_writer.hpp"
#include "frontend/cc/compiler/sums.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

constexpr long partial_sums = 16384;
constexpr std::size_t most_statements = 200;
constexpr std::size_t deepest_loops = 10;

/// Takes loops and conditions apart for as long as they are affine. What is left are the nest's statements.
class NestReader {
public:
    NestReader(const FunctionFacts& facts, const Region& region, std::optional<std::size_t> spread_depth,
               const Arithmetic& arithmetic)
        : scope_(facts, region),
          helpers_(facts.ast(), scope_.nest, arithmetic),
          spread_depth_(spread_depth),
          whole_(region.size() == 1 ? region.front() : nullptr) {
        read_block(region, {}, false);
    }

    const Nest& nest() const { return scope_.nest; }

    Names spread_sums;
    Names ordered_sums;
    std::optional<Unfit> uncounted;
    std::vector<const clang::ForStmt*> hidden_loops;

private:
    static Position narrowed(Position position, const isl::set& where) {
        position.where = position.where.intersect(where).coalesce();
        return position;
    }

    void note_loops_in(const clang::Stmt* statement) {
        std::ranges::copy(nodes_in<clang::ForStmt>(statement), std::back_inserter(hidden_loops));
    }

    void add_whole(const clang::Stmt& statement, const Position& position) {
        note_loops_in(&statement);
        StatementWriter writer(scope_, helpers_, position);
        writer.finish(writer.statement(statement));
        if (scope_.nest.statements.size() > most_statements)
            scope_.refuse(statement, fmt::format("it has more than {} statements", most_statements));
    }

    /// The test of `if (test) continue;`.
    static const clang::Expr* skip_test(const clang::Stmt& statement) {
        const auto* choice = llvm::dyn_cast<clang::IfStmt>(&statement);
        if (choice == nullptr || choice->getElse() != nullptr) return nullptr;
        const Region inside = statements_in(choice->getThen());
        return inside.size() == 1 && llvm::isa<clang::ContinueStmt>(inside[0]) ? choice->getCond() : nullptr;
    }

    void read_block(std::span<const clang::Stmt* const> statements, Position position, bool is_loop_body) {
        for (; !statements.empty(); statements = statements.subspan(1)) {
            const clang::Stmt& statement = *statements.front();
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

    void read(const clang::Stmt& statement, const Position& position) {
        if (llvm::isa<clang::CompoundStmt>(statement)) return read_block(statements_in(&statement), position, false);
        if (const auto* loop = llvm::dyn_cast<clang::ForStmt>(&statement);
            loop != nullptr && read_loop(*loop, position))
            return;
        if (is_loop(statement) && !uncounted) {
            uncounted.emplace(
                "a loop does not count from a start of its own, by a constant step, between affine bounds",
                line_of(statement, scope_.ast));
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
        scope_.bindings.forget_changes_in(choice);
        bind_by_branch(scope_, test, after_first, after_second);
    }

    Position inside(Position position, const Loop& loop, const isl::set& passes) {
        position.loops.push_back(scope_.nest.loops.size());
        scope_.nest.loops.push_back(loop);
        return narrowed(position, passes);
    }

    std::vector<Sum> sums_to_spread(const clang::ForStmt& loop, const Position& position) {
        std::vector<Sum> sums = sums_in(loop);
        std::erase_if(sums, [&](const Sum& sum) {
            const bool must_keep_order = sum.depends_on_order && !helpers_.arithmetic.may_reorder_sums;
            if (must_keep_order && position.loops.empty()) ordered_sums.push_back(sum.variable->getNameAsString());
            return must_keep_order || position.loops.size() != spread_depth_;
        });
        return sums;
    }

    bool read_loop(const clang::ForStmt& loop, const Position& position) {
        Bindings known = scope_.bindings;
        const std::string iterator = scope_.nest.new_name(CountedLoop::name_in(loop));
        const std::optional<CountedLoop> form = CountedLoop::read(scope_, loop, iterator);
        if (!form || !form->last) {
            scope_.bindings = known;
            return false;
        }
        if (position.loops.size() >= deepest_loops)
            scope_.refuse(loop, fmt::format("its loops are more than {} deep", deepest_loops));
        scope_.require_no_wrap(form->wraps, position.where);
        const Loop own{iterator, form->step < 0, line_of(loop, scope_.ast)};
        const std::vector<Sum> sums = sums_to_spread(loop, position);
        if (const std::optional<PointerSwap> swap = &loop == whole_ ? PointerSwap::in(loop) : std::nullopt) {
            read_swapping_loop(loop, *form, *swap, inside(position, own, form->passes));
        } else if (sums.empty()) {
            read_block(statements_in(loop.getBody()), inside(position, own, form->passes), true);
        } else {
            read_spread_loop(loop, *form, own, sums, position);
        }

        known.forget_changes_in(&loop);
        scope_.bindings = known;
        if (llvm::isa<clang::DeclStmt>(loop.getInit())) return true;
        const std::size_t variable = scope_.variable_for(*form->variable);
        StatementWriter writer(scope_, helpers_, position);
        writer.use(variable, false, true);
        writer.finish(
            fmt::format("{} = {};\n", scope_.nest.variables[variable].name, c_text(*form->last, position.where)));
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
        const isl::set odd = is_odd(parameter(scope_.nest.loops[body.loops.back()].iterator));
        const Bindings at_start = scope_.bindings;
        for (const bool starts_swapped : {false, true}) {
            const Position passes = narrowed(body, starts_swapped ? odd : always().subtract(odd));
            const auto read_part = [&](const Region& part, bool is_swapped) {
                scope_.bindings.bind(variable_of(swap.first),
                                     Place{is_swapped ? swap.second : swap.first, nullptr, {{Index(constant(0))}}});
                scope_.bindings.bind(variable_of(swap.second),
                                     Place{is_swapped ? swap.first : swap.second, nullptr, {{Index(constant(0))}}});
                scope_.bindings.forget(swap.spare);
                read_block(part, passes, false);
            };
            scope_.bindings = at_start;
            read_part(swap.before, starts_swapped);
            read_part(swap.after, !starts_swapped);
        }
        scope_.nest.exchange = {scope_.spelling(*swap.first), scope_.spelling(*swap.second), is_odd(*form.last)};
    }

    /// Distributes the passes over lanes, each with its own partial sums, and then adds those up.
    void read_spread_loop(const clang::ForStmt& loop, const CountedLoop& form, const Loop& own,
                          const std::vector<Sum>& sums, const Position& position) {
        Nest& nest = scope_.nest;
        const Loop round{nest.new_name("round"), false, own.line};
        const Loop lane{nest.new_name("lane"), false, own.line};
        const isl::pw_aff in_round = parameter(lane.iterator);
        const isl::pw_aff value =
            parameter(round.iterator).scale(partial_sums).add(in_round).scale(form.step).add(form.first);
        const isl::set is_lane = in_round.ge_set(constant(0)).intersect(in_round.lt_set(constant(partial_sums)));
        const isl::set passes =
            without(form.passes.intersect(parameter(own.iterator).eq_set(value)).intersect(is_lane), own.iterator);
        const isl::set lanes = without(passes.intersect(parameter(round.iterator).eq_set(constant(0))), round.iterator);
        nest.inner_iterators.push_back(own.iterator);
        Index dealt(value);
        dealt.most = scope_.bindings.numbers.at(form.variable).most;
        scope_.bindings.bind(form.variable, dealt);

        std::vector<std::size_t> parts;
        const Position before = inside(position, lane, lanes);
        for (const Sum& sum : sums) {
            const std::size_t total = scope_.variable_for(*sum.variable);
            const Scalar type = nest.variables[total].type;
            parts.push_back(nest.variables.size());
            nest.variables.push_back({nest.new_name(sum.variable->getNameAsString() + "_parts"), "", type, partial_sums,
                                      position.loops.size()});
            StatementWriter writer(scope_, helpers_, before);
            writer.use(parts.back(), false, true, before.loops.back());
            if (sum.kind != Sum::Kind::total) writer.use(total, true, false);
            writer.finish(fmt::format("{}[{}] = {};\n", nest.variables.back().name, lane.iterator,
                                      sum.kind == Sum::Kind::total ? "0" : nest.variables[total].name));
            spread_sums.push_back(sum.variable->getNameAsString());
        }
        Position during = inside(inside(position, round, always()), lane, passes);
        for (std::size_t at = 0; at < sums.size(); ++at)
            during.sums[sums[at].variable] = {parts[at], during.loops.back()};
        read_block(statements_in(loop.getBody()), during, true);

        const Position after = inside(position, lane, lanes);
        for (std::size_t at = 0; at < sums.size(); ++at) {
            const std::size_t total = scope_.variable_for(*sums[at].variable);
            StatementWriter writer(scope_, helpers_, after);
            writer.use(parts[at], true, false, after.loops.back());
            writer.use(total, true, true);
            const std::string& whole = nest.variables[total].name;
            const std::string part = fmt::format("{}[{}]", nest.variables[parts[at]].name, lane.iterator);
            // Which of two equal zeros a greatest or least value takes depends on the order.
            const bool must_check = is_floating(nest.variables[total].type) && !helpers_.arithmetic.may_reorder_sums;
            writer.finish((must_check ? fault_line(tie_fault(whole, part)) : "") + sums[at].taking_in(whole, part));
        }
    }

    Scope scope_;
    Helpers helpers_;
    std::optional<std::size_t> spread_depth_;
    const clang::Stmt* whole_;  // The region, if it is one statement.
};

}  // namespace

ReadRegion read_region(const FunctionFacts& facts, const Region& region, const Arithmetic& arithmetic) {
    const NestReader in_order(facts, region, std::nullopt, arithmetic);
    ReadRegion result{{in_order.nest()}, {{}}, in_order.ordered_sums, in_order.uncounted, in_order.hidden_loops};
    for (const std::size_t depth : {0, 1}) {
        const NestReader spread(facts, region, depth, arithmetic);
        if (spread.spread_sums.empty()) continue;
        result.forms.push_back(spread.nest());
        result.spread_sums.push_back(spread.spread_sums);
    }
    return result;
}

}  // namespace pdlb::cc
