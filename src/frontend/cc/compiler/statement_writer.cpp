#include "frontend/cc/compiler/statement_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/inductions.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

/// Whether its variable is its iterator, and only goes so far whatever the data is.
bool has_affine_range(const CountedLoop& form, const std::string& iterator, const isl::set& where) {
    const isl::set values = form.tests.intersect(where).unbind_params(tuple_of("", {iterator}));
    return !form.steps_in_test && !form.progression && (form.last || isl_set_is_bounded(values.get()) == isl_bool_true);
}

const clang::Expr* test_before_body(const clang::Stmt& loop) {
    if (const auto* counted = llvm::dyn_cast<clang::ForStmt>(&loop)) return counted->getCond();
    const auto* tested_first = llvm::dyn_cast<clang::WhileStmt>(&loop);
    return tested_first != nullptr ? tested_first->getCond() : nullptr;
}

/// A map's own order follows addresses, which would make the kernels differ between two builds.
std::vector<const clang::VarDecl*> in_text_order(const std::map<const clang::VarDecl*, Place>& pointers) {
    std::vector<const clang::VarDecl*> variables;
    variables.reserve(pointers.size());
    for (const auto& [variable, place] : pointers) variables.push_back(variable);
    std::ranges::sort(variables, {}, [](const clang::VarDecl* each) { return each->getLocation().getRawEncoding(); });
    return variables;
}

}  // namespace

StatementWriter::StatementWriter(Scope& scope, Helpers& helpers, const Position& position)
    : CodeWriter(scope.ast, helpers),
      scope_(scope),
      position_(position),
      statement_(scope.nest.new_statement(position.loops, position.where)),
      intervals_(scope),
      flow_{position.where} {
    flow_.is_dead = position.where.is_empty();
}

void StatementWriter::finish(const std::string& text) {
    std::erase_if(scope_.bindings.pointers, [&](const auto& pointer) {
        return std::ranges::any_of(pointer.second.subscripts, [&](const Place::Subscript& subscript) {
            return subscript.holder && scope_.is_inner(*subscript.holder);
        });
    });
    if (text.empty()) return;
    for (const std::size_t index : inner_variables_) {
        const Variable& variable = scope_.nest.variables[index];
        declarations_ += fmt::format("{} {}{};\n", opencl_type(variable.type), variable.name,
                                     variable.elements > 0 ? fmt::format("[{}]", variable.elements) : "");
    }
    statement_.text = declarations_ + text;
    statement_.operations = operations;
    for (Use& each : statement_.uses) each.effect.is_certain = flow_.defined.contains(each.variable);
    scope_.nest.statements.push_back(statement_);
}

std::size_t StatementWriter::finish_term(const clang::Expr& term) {
    const std::size_t variable = scope_.new_variable("term", scope_.scalar(term), position_.loops.size(), false);
    scope_.nest.variables[variable].is_term = true;
    const Hoisted value = full_expression(term, [&] { return expression(term); });
    use(variable, false, true);
    finish(fmt::format("{}{} = {};\n", value.before, scope_.nest.variables[variable].name, grouped(value.value)));
    return variable;
}

std::string StatementWriter::with_term(const clang::Stmt& addition, const clang::Expr& term, std::size_t variable) {
    use(variable, true, false);
    stand_ins_[&term] = scope_.nest.variables[variable].name;
    return statement(addition);
}

std::string StatementWriter::assign(const clang::VarDecl& variable, const Number& value,
                                    const std::optional<Index>& index, const clang::Expr& at) {
    const Path path(variable);
    const std::string name = access({path}, variable.getType(), {.writes = true, .is_last = true}, at).text;
    revise(path, value.interval);
    if (index && !scope_.is_addressed(variable)) scope_.bindings.bind(&variable, *index);
    return fmt::format("{} = {};\n", name, value.text);
}

std::string StatementWriter::assignment(const clang::VarDecl& variable, const clang::Expr& value,
                                        const clang::Stmt& at) {
    if (variable.getType()->isPointerType()) {
        scope_.require_unread_later(variable, at);
        if (variable.getType()->isVariablyModifiedType())
            refuse(at,
                   fmt::format("it moves '{}', which points to rows of a variable length", variable.getNameAsString()));
        scope_.bindings.bind(&variable, held(places().of_pointer(value)));
        return "";
    }
    if (!variable.getType()->isScalarType())
        return store({Path(variable)}, variable.getType(), numbers_of(value), value);
    const std::optional<Index> index = index_of(scope_, value);
    const std::string text = expression(value);
    return assign(variable, {text, intervals_.of(value)}, index, value);
}

std::string StatementWriter::declaration(const clang::VarDecl& variable, const clang::Stmt& at) {
    scope_.declare(variable, position_.loops.size(), nesting_ > 0);
    if (variable.getType()->isVariablyModifiedType() && !variable.getType()->isPointerType() &&
        bytes_of(variable.getType(), ast_) == 0)
        refuse(at, fmt::format("it declares '{}' with a variable length; give it a constant one",
                               variable.getNameAsString()));
    if (!variable.getType()->isScalarType() &&
        std::ranges::count(nodes_in<clang::DeclRefExpr>(variable.getInit()), &variable, variable_of) > 0)
        refuse(at, fmt::format("the initializer of '{}' uses it", variable.getNameAsString()));
    return variable.hasInit() ? assignment(variable, *variable.getInit(), at) : "";
}

std::string StatementWriter::effect(const clang::Expr& given) {
    const clang::Expr& plain = *given.IgnoreParens();
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&plain);
    if (binary != nullptr && binary->getOpcode() == clang::BO_Comma) {
        const std::string first = statement(*binary->getLHS());
        return first + statement(*binary->getRHS());
    }
    if (const std::optional<MemoryCall> call = MemoryCall::read(scope_, plain, flow_.where)) return memory_loop(*call);
    if (plain.getType()->isRecordType()) {
        numbers_of(plain);
        return "";
    }
    if (const auto* cast = llvm::dyn_cast<clang::CStyleCastExpr>(&plain);
        cast != nullptr && cast->getType()->isVoidType() && variable_of(cast->getSubExpr()) != nullptr &&
        !variable_of(cast->getSubExpr())->getType().isVolatileQualified())
        return "";

    const clang::Expr* target = target_of(plain);
    const clang::VarDecl* variable = variable_of(target);
    if (variable != nullptr && binary != nullptr && binary->getOpcode() == clang::BO_Assign &&
        !position_.sums.contains(variable)) {
        scope_.path_of(*target);  // It refuses a name that is hidden.
        return assignment(*variable, *binary->getRHS(), given);
    }
    if (stepped(plain)) return "";
    unused_ = &plain;
    if (std::optional<std::string> lines = atomic_update(plain)) return *lines;
    return CodeWriter::effect(given);
}

void StatementWriter::note_change(const clang::Expr& given) {
    const std::optional<Path> path = scope_.path_of(*target_of(given));
    if (path && !position_.sums.contains(path->whole_variable())) revise(*path, intervals_.of_target_after(given));
}

std::optional<std::string> StatementWriter::stepped(const clang::Expr& given) {
    const clang::VarDecl* variable = variable_of(target_of(given));
    if (variable == nullptr) return std::nullopt;
    if (variable->getType()->isPointerType() && Stepping::in(scope_, given)) {
        places().of_pointer(given);
        return "0";  // Whatever would use a pointer's value refuses its type.
    }
    if (variable->getType()->isPointerType())
        refuse(given, fmt::format("it moves the pointer '{}'; use a subscript", variable->getNameAsString()));
    const std::optional<Stepping> stepping =
        scope_.unstored.contains(variable) ? Stepping::in(scope_, given) : std::nullopt;
    if (!stepping) return std::nullopt;
    const std::string old = object(*target_of(given), true, false);
    stepping->apply(scope_);
    return stepping->gives_old_value ? old : object(*target_of(given), true, false);
}

std::string StatementWriter::pointer_test(const clang::Expr& test) {
    const Condition condition = condition_of(scope_, test);
    return condition.is_exact ? grouped(c_text(condition.may_hold, flow_.where)) : CodeWriter::pointer_test(test);
}

void StatementWriter::narrow_to(const isl::set& where) {
    if (isl_set_plain_is_universe(where.get()) == isl_bool_true) return;
    flow_.where = flow_.where.intersect(where).coalesce();
    flow_.is_dead = flow_.where.is_empty();
}

/// The present flow meets `other`. Both have come from `before`.
void StatementWriter::join(const Flow& before, const Flow& other) {
    std::erase_if(flow_.defined, [&](std::size_t variable) { return !other.defined.contains(variable); });
    if (flow_.is_dead) flow_.defined_unless_jumped = other.defined_unless_jumped;
    std::erase_if(flow_.defined_unless_jumped, [&](std::size_t variable) {
        return !other.is_dead && !other.defined_unless_jumped.contains(variable);
    });
    flow_.may_have_jumped = flow_.may_have_jumped || other.may_have_jumped;
    flow_.where = flow_.may_have_jumped ? flow_.where.unite(other.where).coalesce() : before.where;
    flow_.is_dead = flow_.is_dead && other.is_dead;
    flow_.is_certain = before.is_certain;
    flow_.is_certain_in_branch = before.is_certain_in_branch;
}

void StatementWriter::pair_writes(std::size_t first, std::size_t second, const Flow& before) {
    const auto is_same = [](const Index& one, const Index& other) {
        const Index difference = one.plus(other.times(-1));
        return difference.terms().size() == 1 && constant_value(difference.terms().at({})) == 0;
    };
    const auto is_store = [](const Access& access) {
        return access.is_certain_in_branch && access.effect.writes && !access.effect.reads;
    };
    std::vector<Access>& accesses = statement_.accesses;
    std::set<std::size_t> paired;
    for (std::size_t one = first; one < second; ++one) {
        for (std::size_t other = second; is_store(accesses[one]) && other < accesses.size(); ++other) {
            if (is_store(accesses[other]) && accesses[one].array == accesses[other].array &&
                std::ranges::equal(accesses[one].subscripts, accesses[other].subscripts, is_same) &&
                accesses[one].where.is_equal(accesses[other].where))
                paired.insert({one, other});
        }
    }
    for (std::size_t at = first; at < accesses.size(); ++at) {
        accesses[at].is_certain_in_branch = paired.contains(at) && before.is_certain_in_branch;
        accesses[at].effect.is_certain = paired.contains(at) && before.is_certain;
    }
}

std::pair<std::string, std::string> StatementWriter::branches(const clang::Expr& test, const Text& yes, const Text& no,
                                                              bool are_lines) {
    // The test has been written, so a variable that it changes is forgotten and makes it depend on data.
    const Condition condition = condition_of(scope_, test);
    scope_.require_no_wrap(condition.wraps, flow_.where);
    const Flow before = flow_;
    const Bindings known = scope_.bindings;
    const auto follow = [&](bool outcome, const Text& write) {
        scope_.bindings = known;
        intervals_.assume(test, outcome);
        flow_ = before;
        narrow_to(outcome ? condition.may_hold : condition.may_fail);
        flow_.is_certain = before.is_certain && condition.is_exact;
        flow_.is_certain_in_branch = before.is_certain_in_branch || !condition.is_exact;
        return write();
    };
    ++nesting_;
    const std::size_t first_access = statement_.accesses.size();
    std::string first = follow(true, yes);
    const std::size_t second_access = statement_.accesses.size();
    const Flow after_first = flow_;
    const Bindings known_after_first = scope_.bindings;
    std::string second = follow(false, no);
    --nesting_;

    if (!condition.is_exact) pair_writes(first_access, second_access, before);
    const Flow after_second = flow_;
    join(before, after_first);
    if (after_second.is_dead) {
        scope_.bindings = known_after_first;
    } else if (!after_first.is_dead) {
        const Bindings known_after_second = scope_.bindings;
        scope_.bindings = known.unchanged_in(known_after_first).unchanged_in(known_after_second);
        bind_by_branch(scope_, condition, known_after_first, known_after_second);
        for (const clang::VarDecl* pointer : in_text_order(known_after_first.pointers)) {
            if (!are_lines || scope_.bindings.pointers.contains(pointer) ||
                !known_after_second.pointers.contains(pointer))
                continue;
            if (const std::optional<Place> either =
                    either_place({known_after_first.pointers.at(pointer), after_first.where, first},
                                 {known_after_second.pointers.at(pointer), after_second.where, second}))
                scope_.bindings.bind(pointer, *either);
        }
    }
    return {std::move(first), std::move(second)};
}

std::string StatementWriter::loop(const clang::Stmt& given) {
    const auto* counted = llvm::dyn_cast<clang::ForStmt>(&given);
    const Bindings at_start = scope_.bindings;
    ++nesting_;
    std::string lines = counted != nullptr && counted->getInit() != nullptr ? statement(*counted->getInit()) : "";
    const RepeatedChanges changes(scope_, given);
    const Bindings after_start = scope_.bindings;
    Bindings afterwards = after_start;
    afterwards.forget_changes_in(&given);

    // Subscripts go by an iterator of the loop's own, which takes the variable's value at each test.
    if (counted != nullptr && CountedLoop::has_plain_start(*counted)) scope_.bindings = at_start;
    const std::string iterator = scope_.nest.new_name(counted != nullptr ? CountedLoop::name_in(*counted) : "");
    std::optional<CountedLoop> form = counted != nullptr ? CountedLoop::read(scope_, *counted, iterator) : std::nullopt;
    if (form && !has_affine_range(*form, iterator, flow_.where)) form.reset();
    if (!form) scope_.bindings = afterwards;
    changes.bind_inside();
    std::optional<Inductions> pointers;
    if (form) pointers.emplace(scope_, *counted, *form, after_start, [](const clang::VarDecl&) { return false; });
    if (form) pointers->bind_after(form->passes_before(parameter(iterator)));
    const Flow before = flow_;
    const bool makes_all_passes = form && form->last && nodes_in<clang::ReturnStmt>(&given).empty();
    flow_.is_certain = before.is_certain && makes_all_passes;
    flow_.is_certain_in_branch = before.is_certain_in_branch && makes_all_passes;
    std::string before_test;
    if (form) {
        scope_.nest.inner_iterators.push_back(iterator);
        scope_.require_no_wrap(form->wraps, flow_.where);
        narrow_to(form->tests);
        declarations_ += fmt::format("long {};\n", iterator);
        const std::size_t variable = scope_.variable_for(*scope_.path_of(*form->name));
        use(variable, true, false);
        before_test = fmt::format("{} = {}, ", iterator, scope_.nest.variables[variable].name);
    }
    ++open_loops_;
    breaks_.emplace_back();
    lines += loop_text(given, before_test, [&] {
        if (form) narrow_to(form->passes);
        if (llvm::isa<clang::DoStmt>(given)) {  // Its test was written first, and runs last.
            flow_.defined = before.defined;
            flow_.defined_unless_jumped = before.defined_unless_jumped;
        }
        const Bindings in_test = scope_.bindings;
        const Flow at_body = flow_;
        if (const clang::Expr* test = test_before_body(given)) intervals_.assume(*test, true);
        std::string body = statement(*body_of(given));
        if (!flow_.may_have_jumped) return body;
        // A `continue` comes here too.
        scope_.bindings = in_test;
        scope_.bindings.forget_changes_in(body_of(given));
        flow_ = at_body;
        flow_.may_have_jumped = true;
        return body;
    });
    breaks_.pop_back();
    --open_loops_;
    --nesting_;
    flow_ = before;
    scope_.bindings = afterwards;
    changes.bind_afterwards();
    if (form && form->last) pointers->bind_after(form->passes_before(*form->last));
    return lines + after_returns_in(given);
}

std::string StatementWriter::selection(const clang::SwitchStmt& given) {
    // A kernel fills a table where it is declared, which a case may jump over.
    if (!std::ranges::all_of(declared_in(&given), &clang::VarDecl::hasLocalStorage))
        scope_.refuse(given, "its 'switch' declares a static variable; declare that before it");
    const Hoisted test = full_expression(*given.getCond(), [&] { return expression(*given.getCond()); });
    const Flow before = flow_;
    const RepeatedChanges changes(scope_, given);
    Bindings unchanged = scope_.bindings;
    unchanged.forget_changes_in(&given);
    const auto enter = [&] {
        scope_.bindings = unchanged;
        flow_ = before;
        flow_.is_certain = flow_.is_certain_in_branch = false;
    };
    enter();
    breaks_.emplace_back();
    ++nesting_;
    std::string lines = selection_text(given, test, enter);
    --nesting_;
    std::vector<Flow> ends = std::move(breaks_.back());
    breaks_.pop_back();
    ends.push_back(std::exchange(flow_, before));
    scope_.bindings = unchanged;
    changes.bind_afterwards();
    flow_.may_have_jumped = before.may_have_jumped || jumps_out(&given, clang::Stmt::ContinueStmtClass);
    lines += after_returns_in(given);
    if (!has_default(given)) return lines;
    for (const std::size_t variable : ends.front().defined_unless_jumped) {
        const auto defines_it = [&](const Flow& end) { return end.defined_unless_jumped.contains(variable); };
        if (!std::ranges::all_of(ends, defines_it)) continue;
        flow_.defined_unless_jumped.insert(variable);
        if (!flow_.may_have_jumped) flow_.defined.insert(variable);
    }
    return lines;
}

std::string StatementWriter::jump(const clang::Stmt& given) {
    const auto* result = llvm::dyn_cast<clang::ReturnStmt>(&given);
    const bool breaks = llvm::isa<clang::BreakStmt>(given);
    if (result != nullptr ? frames_.empty() : breaks ? breaks_.empty() : open_loops_ == 0)
        refuse(given, "it may leave in the middle; set a flag, and test that after the loop");
    std::string lines = result != nullptr ? returned(*result) : breaks ? "break;\n" : "continue;\n";
    if (result != nullptr && frames_.back().has_returned.empty()) return lines;
    if (breaks) breaks_.back().push_back(flow_);
    flow_.may_have_jumped = true;
    narrow_to(never());
    return lines;
}

std::string StatementWriter::skippable(const std::vector<const clang::Stmt*>& statements) {
    std::string lines;
    ++open_loops_;
    ++nesting_;
    for (const clang::Stmt* each : statements) lines += statement(*each);
    --nesting_;
    --open_loops_;
    return block_of("do", lines) + "while (0);\n";
}

}  // namespace pdlb::cc
