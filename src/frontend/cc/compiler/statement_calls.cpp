// How StatementWriter inlines the program's functions. Their bodies run in the prelude of the expression that calls
// them.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/statement_writer.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

/// Each call copies its function's body, so a few levels can make a kernel that no driver compiles in time.
constexpr std::size_t most_touches = 20000;

}  // namespace

/// The value of one argument, in one of the forms that a parameter can take.
struct StatementWriter::Argument {
    std::optional<Place> pointer;
    std::optional<Path> structure;
    Numbers numbers;
    std::optional<Index> index;
    bool needs_variable = true;
};

CodeWriter::Hoisted StatementWriter::full_expression(const clang::Stmt& at, const Text& write) {
    constexpr const char* open_order =
        "a call and the rest of its expression use the same thing, and one changes it, so their order matters; make "
        "the call a statement of its own";
    // A variable that is bound to its value leaves no touch.
    if (unordered_global_in(at) != nullptr) refuse(at, open_order);
    const std::vector<CallTouches> outer = std::exchange(calls_, {});
    const std::size_t first = touches_.size();
    Hoisted result = hoisted(write);
    const auto clash = [](const Touch& inside, const Touch& outside) {
        const bool writes_first = outside.mode.writes && !outside.mode.is_last;
        return inside.object == outside.object && (writes_first || (inside.mode.writes && outside.mode.reads));
    };
    for (const CallTouches& call : std::exchange(calls_, outer)) {
        for (std::size_t other = first; other < touches_.size(); ++other) {
            if (other >= call.start && other < call.end) continue;
            for (std::size_t own = call.body; own < call.end; ++own) {
                if (clash(touches_[own], touches_[other])) refuse(at, open_order);
            }
        }
    }
    return result;
}

StatementWriter::Argument StatementWriter::argument_for(const clang::ParmVarDecl& parameter, const clang::Expr& given,
                                                        bool is_changed) {
    const clang::QualType type = parameter.getType();
    if (type->isPointerType()) {
        scope_.require_unread_later(parameter, given);
        if (type->isVariablyModifiedType())
            refuse(given, fmt::format("it passes '{}' as rows of a variable length", scope_.spelling(given)));
        return {held(places().of_pointer(given))};
    }
    if (type->isRecordType()) {
        std::optional<Path> path = is_changed ? std::nullopt : scope_.path_of(given);
        if (!path || !scope_.is_fixed(*path) || scope_.has_assigned_member(*path))
            return {.numbers = numbers_of(given)};
        path->is_copy = true;
        return {.structure = std::move(path)};
    }
    Argument argument;
    if (ast_.hasSameUnqualifiedType(type, given.getType())) argument.index = index_of(scope_, given);
    const std::size_t touches = touches_.size();
    const Hoisted value = hoisted([&] { return expression(given); });
    const Number number{fmt::format("(({}){})", type_text(type, given), grouped(value.value)), intervals_.of(given)};
    argument.needs_variable =
        is_changed || touches != touches_.size() || !value.before.empty() || names_in(value.value).contains(fault_flag);
    argument.numbers = argument.needs_variable ? temporaries(type.getUnqualifiedType(), given) : Numbers{number};
    if (argument.needs_variable) prelude_ += value.before + copied(argument.numbers, {number});
    return argument;
}

void StatementWriter::bind_parameters(const clang::CallExpr& call, const clang::FunctionDecl& definition) {
    if (std::ranges::count(scope_.inlined, &definition) > 0) refuse(call, "it is recursive; write that as a loop");
    if (touches_.size() > most_touches) refuse(call, "the functions that it calls are too long together");
    const std::vector<const clang::VarDecl*> changed = changed_by(definition.getBody());
    std::vector<Argument> arguments;
    for (const clang::ParmVarDecl* parameter : definition.parameters()) {
        arguments.push_back(argument_for(*parameter, *call.getArg(unsigned(arguments.size())),
                                         std::ranges::count(changed, parameter) > 0));
    }
    for (unsigned position = 0; position < arguments.size(); ++position) {
        const clang::ParmVarDecl& parameter = *definition.getParamDecl(position);
        const clang::Expr& given = *call.getArg(position);
        const auto& [pointer, structure, numbers, index, needs_variable] = arguments[position];
        scope_.declare(parameter, position_.loops.size(), nesting_ > 0);
        if (pointer) {
            scope_.bindings.bind(&parameter, *pointer);
        } else if (structure) {
            scope_.bindings.structs.emplace(&parameter, *structure);
        } else if (parameter.getType()->isRecordType()) {
            prelude_ += store({Path(parameter)}, parameter.getType(), numbers, given);
        } else if (needs_variable) {
            prelude_ += assign(parameter, numbers.front(), index, given);
        } else {
            scope_.bindings.texts.emplace(&parameter, numbers.front().text);
            scope_.bindings.intervals.emplace(&parameter, numbers.front().interval);
            if (index) scope_.bindings.bind(&parameter, *index);
        }
    }
}

std::string StatementWriter::arguments(const clang::CallExpr& call, const clang::FunctionDecl& definition) {
    return full_expression(call,
                           [&] {
                               bind_parameters(call, definition);
                               return "";
                           })
        .lines();
}

StatementWriter::Numbers StatementWriter::inline_call(const clang::CallExpr& call,
                                                      const clang::FunctionDecl& definition) {
    const clang::Stmt* body = definition.getBody();
    const clang::Expr* unused = unused_;
    ++nesting_;
    CallTouches touched{touches_.size()};
    bind_parameters(call, definition);
    touched.body = touches_.size();

    const std::vector<const clang::ReturnStmt*> returns = nodes_in<clang::ReturnStmt>(body);
    const bool returns_early = !returns.empty() && returns.front() != statements_in(body).back();
    const clang::QualType type = definition.getReturnType().getUnqualifiedType();
    if (type->isScalarType()) type_text(type, call);
    frames_.push_back(
        {type->isVoidType() ? Numbers{} : temporaries(type, call), returns_early ? temporary(Scalar::i32) : ""});
    const Flow before = flow_;
    const RepeatedChanges changes(scope_, *body);
    Bindings afterwards = scope_.bindings;
    afterwards.forget_changes_in(body);
    scope_.inlined.push_back(&definition);
    std::string lines;
    try {
        lines = statement(*body);
    } catch (const Unfit& unfit) {
        throw Unfit(fmt::format("it calls '{}', where {}", definition.getNameAsString(), unfit.what()), unfit.line);
    }
    scope_.inlined.pop_back();
    Frame frame = std::move(frames_.back());
    frames_.pop_back();

    prelude_ += returns_early ? frame.has_returned + " = 0;\n" + block_of("do", lines) + "while (0);\n" : lines;
    if (returns_early) {
        flow_.defined_unless_jumped = before.defined_unless_jumped;
        flow_.defined_unless_jumped.insert(flow_.defined.begin(), flow_.defined.end());
    }
    flow_ = {
        before.where, before.is_certain,          flow_.defined, before.may_have_jumped, flow_.defined_unless_jumped,
        false,        before.is_certain_in_branch};
    // What it has written through a pointer is addressed, and so has no binding but an interval.
    scope_.bindings = afterwards;
    changes.bind_afterwards();
    --nesting_;
    unused_ = unused;
    touched.end = touches_.size();
    for (std::size_t at = touched.start; at < touched.end; ++at) touches_[at].mode.is_last = false;
    calls_.push_back(touched);
    return std::move(frame.result);
}

std::optional<std::string> StatementWriter::inlined(const clang::CallExpr& call) {
    const clang::FunctionDecl* definition = definition_of(call);
    if (definition == nullptr) return std::nullopt;
    // A short function that gives an integer often gives a subscript, whose bounds only its body shows.
    const bool may_give_subscript = may_hoist_ && call.getType()->isIntegerType() &&
                                    !runs_a_loop(definition->getBody()) && callees_of(definition->getBody()).size() < 3;
    if (is_numeric(*definition) && !may_give_subscript) return std::nullopt;
    if (call.getType()->isRecordType()) type_text(call.getType(), call);
    const Numbers result = inline_call(call, *definition);
    if (result.empty()) return "(void)0";
    intervals_.note(call, result.front().interval);
    return result.front().text;
}

std::string StatementWriter::returned(const clang::ReturnStmt& given) {
    const clang::Expr* value = given.getRetValue();
    std::string lines;
    if (value != nullptr && frames_.back().result.empty()) {
        lines = statement(*value);
    } else if (value != nullptr) {
        lines = full_expression(given, [&] {
                    const Numbers numbers = numbers_of(*value);
                    return copied(frames_.back().result, numbers);
                }).lines();
    }
    const std::string& flag = frames_.back().has_returned;
    return flag.empty() ? lines : lines + flag + " = 1;\nbreak;\n";
}

std::string StatementWriter::after_returns_in(const clang::Stmt& given) {
    if (frames_.empty() || nodes_in<clang::ReturnStmt>(&given).empty()) return "";
    flow_.may_have_jumped = true;
    return fmt::format("if ({}) break;\n", frames_.back().has_returned);
}

}  // namespace pdlb::cc
