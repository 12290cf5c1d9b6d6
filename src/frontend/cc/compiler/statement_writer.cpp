#include "frontend/cc/compiler/statement_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "frontend/cc/compiler/counted_loop.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/places.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {

StatementWriter::StatementWriter(Scope& scope, Helpers& helpers, const Position& position)
    : CodeWriter(scope.ast, helpers),
      scope_(scope),
      position_(position),
      statement_(scope.nest.new_statement(position.loops, position.where)),
      path_{position.where} {}

void StatementWriter::finish(const std::string& text) {
    if (text.empty()) return;
    statement_.text = text;
    statement_.operations = operations;
    for (Use& each : statement_.uses) each.effect.is_certain = path_.defined.contains(each.variable);
    scope_.nest.statements.push_back(statement_);
}

void StatementWriter::use(std::size_t variable, bool reads, bool writes, std::optional<std::size_t> element_loop) {
    auto found = std::ranges::find(statement_.uses, variable, &Use::variable);
    if (found == statement_.uses.end()) found = statement_.uses.insert(found, {variable, {}, element_loop});
    found->effect.reads = found->effect.reads || (reads && !path_.defined_unless_jumped.contains(variable));
    found->effect.writes = found->effect.writes || writes;
    if (!writes || scope_.nest.variables[variable].elements > 0) return;
    path_.defined_unless_jumped.insert(variable);
    if (!path_.may_have_jumped) path_.defined.insert(variable);
}

std::string StatementWriter::element(const clang::Expr& place, bool reads, bool writes) {
    const Scalar type = scope_.scalar(place);
    Place found =
        PlaceFinder(scope_, [&](const clang::Expr& subscript) { return expression(subscript); }).of_object(place);
    if (found.struct_bytes > 0) {
        const auto size = long(size_of(type));
        const std::optional<isl::pw_aff> bytes = found.subscripts.back().index->affine(scope_.nest.sizes);
        if (!bytes || found.struct_bytes % size != 0 || !path_.where.is_subset(bytes->mod(size).eq_set(constant(0)))) {
            refuse(place,
                   fmt::format("'{}' is in a packed struct, or its subscript is not affine", scope_.spelling(place)));
        }
        scope_.require_no_wrap(found.subscripts.back().index->wraps, path_.where);
        found.subscripts.back().index = Index(bytes->scale_down(size).floor());
        found.extents.push_back(std::to_string(found.struct_bytes / size));
    }

    Access access{0, {reads, writes, path_.is_certain && !path_.may_have_jumped}, path_.where};
    Names texts;
    bool is_narrow = false;
    for (const auto& [index, text, extent] : found.subscripts) {
        texts.push_back(index ? index->text(path_.where) : text);
        if (index) {
            scope_.require_no_wrap(index->wraps, path_.where);
            access.subscripts.push_back(*index);
            is_narrow = is_narrow || index->is_narrow;
            continue;
        }
        if (writes && found.local == nullptr)
            refuse(place, fmt::format("where '{}' is written depends on data", scope_.spelling(place)));
        // Programs read past the end of a row or a member, into the rest of the object. Only a whole array's bound is
        // sure.
        if (found.local == nullptr && (texts.size() > 1 || variable_of(found.root) == nullptr))
            texts.back() = helpers_.bounded(text, extent);
        const isl::pw_aff any = parameter(scope_.nest.inner_iterators.emplace_back(scope_.nest.new_name("any")));
        access.where = access.where.intersect(any.ge_set(constant(0))).intersect(any.lt_set(constant(extent)));
        access.subscripts.emplace_back(any);
        access.effect.is_certain = false;
    }
    if (found.local != nullptr) {
        const std::size_t variable = scope_.variable_for(*found.local);
        use(variable, reads, writes);
        return fmt::format("{}[{}]", scope_.nest.variables[variable].name, flat_position(texts, found.extents));
    }
    access.array = scope_.array_for(found, type, place);
    statement_.accesses.push_back(access);
    Array& array = scope_.nest.arrays[access.array];
    array.is_narrow = array.is_narrow || is_narrow;
    return fmt::format("{}[{}]", array.name,
                       flat_position(texts, found.is_table ? Names{array.name + "row"} : found.extents));
}

std::string StatementWriter::object(const clang::Expr& place, bool reads, bool writes) {
    if (!scope_.is_path(place)) return element(place, reads, writes);
    const clang::VarDecl* named = variable_of(&place);
    const std::string type = opencl_type(scope_.scalar(place));
    if (!writes && scope_.bindings.replaced.contains(named)) {
        return fmt::format("({}){}", type, grouped(scope_.bindings.numbers.at(named).text(path_.where)));
    }
    if (const auto sums = position_.sums.find(named); sums != position_.sums.end()) {
        use(sums->second.variable, true, writes, sums->second.loop);
        return fmt::format("{}[{}]", scope_.nest.variables[sums->second.variable].name,
                           scope_.nest.loops[sums->second.loop].iterator);
    }
    if (scope_.is_fixed(place)) return scope_.value_for(place);
    const std::size_t variable = scope_.variable_for(place);
    use(variable, reads, writes);
    if (writes) scope_.bindings.forget(named);
    return scope_.nest.variables[variable].name;
}

std::string StatementWriter::assignment(const clang::VarDecl& variable, const clang::Expr& value,
                                        const clang::Stmt& at) {
    if (variable.getType()->isPointerType()) {
        scope_.require_unread_later(variable, at);
        if (variable.getType()->isVariablyModifiedType())
            refuse(at, fmt::format("it moves the pointer '{}'", variable.getNameAsString()));
        scope_.bindings.bind(&variable, PlaceFinder(scope_, nullptr).of_pointer(value));
        return "";
    }
    const std::optional<Index> index = index_of(scope_, value);
    const std::string text = expression(value);
    const std::size_t own = scope_.variable_for(variable);
    use(own, false, true);
    scope_.bindings.forget(&variable);
    if (index) scope_.bindings.bind(&variable, *index);
    return fmt::format("{} = {};\n", scope_.nest.variables[own].name, text);
}

std::string StatementWriter::declaration(const clang::VarDecl& variable, const clang::Stmt& at) {
    scope_.declare(variable, position_.loops.size(), at);
    return variable.hasInit() ? assignment(variable, *variable.getInit(), at) : "";
}

std::string StatementWriter::effect(const clang::Expr& given) {
    const clang::Expr& plain = *given.IgnoreParens();
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&plain);
    if (binary != nullptr && binary->getOpcode() == clang::BO_Comma) {
        const std::string first = effect(*binary->getLHS());
        return first + effect(*binary->getRHS());
    }
    const clang::VarDecl* variable = variable_of(target_of(plain));
    if (variable != nullptr && binary != nullptr && binary->getOpcode() == clang::BO_Assign &&
        !position_.sums.contains(variable)) {
        return assignment(*variable, *binary->getRHS(), given);
    }
    if (variable != nullptr && variable->getType()->isPointerType())
        refuse(given, fmt::format("it moves the pointer '{}'", variable->getNameAsString()));
    return CodeWriter::effect(given);
}

std::pair<std::string, std::string> StatementWriter::branches(const clang::Expr& test, const Text& yes,
                                                              const Text& no) {
    // The test has been written, so a variable that it changes is forgotten and makes it depend on data.
    const Condition condition = condition_of(scope_, test);
    scope_.require_no_wrap(condition.wraps, path_.where);
    const Path before = path_;
    const Bindings known = scope_.bindings;
    const auto follow = [&](const isl::set& where, const Text& write) {
        scope_.bindings = known;
        path_ = before;
        path_.where = before.where.intersect(where).coalesce();
        path_.is_certain = before.is_certain && condition.is_exact;
        return write();
    };
    std::string first = follow(condition.may_hold, yes);
    const Path after_first = path_;
    const Bindings known_after_first = scope_.bindings;
    std::string second = follow(condition.may_fail, no);

    std::erase_if(path_.defined, [&](std::size_t variable) { return !after_first.defined.contains(variable); });
    std::erase_if(path_.defined_unless_jumped,
                  [&](std::size_t variable) { return !after_first.defined_unless_jumped.contains(variable); });
    path_.where = before.where;
    path_.is_certain = before.is_certain;
    path_.may_have_jumped = path_.may_have_jumped || after_first.may_have_jumped;
    const Bindings known_after_second = scope_.bindings;
    scope_.bindings = known.unchanged_in(known_after_first).unchanged_in(known_after_second);
    bind_by_branch(scope_, condition, known_after_first, known_after_second);
    return {std::move(first), std::move(second)};
}

std::string StatementWriter::loop(const clang::Stmt& given) {
    const auto* counted = llvm::dyn_cast<clang::ForStmt>(&given);
    const Bindings at_start = scope_.bindings;
    std::string lines = counted != nullptr && counted->getInit() != nullptr ? statement(*counted->getInit()) : "";
    Bindings afterwards = scope_.bindings;
    afterwards.forget_changes_in(&given);

    // Subscripts go by an iterator of the loop's own, which takes the variable's value at each test.
    scope_.bindings = at_start;
    const std::string iterator = scope_.nest.new_name(counted != nullptr ? CountedLoop::name_in(*counted) : "");
    std::optional<CountedLoop> form = counted != nullptr ? CountedLoop::read(scope_, *counted, iterator) : std::nullopt;
    if (form && form->steps_in_test) form.reset();
    if (!form) scope_.bindings = afterwards;
    const Path before = path_;
    path_.is_certain = false;
    std::string before_test;
    if (form) {
        scope_.nest.inner_iterators.push_back(iterator);
        scope_.require_no_wrap(form->wraps, path_.where);
        path_.where = before.where.intersect(form->tests).coalesce();
        lines += fmt::format("long {};\n", iterator);
        before_test =
            fmt::format("{} = {}, ", iterator, scope_.nest.variables[scope_.variable_for(*form->variable)].name);
    }
    ++open_loops_;
    breaks_.emplace_back();
    lines += loop_text(given, before_test, [&] {
        if (form) path_.where = before.where.intersect(form->passes).coalesce();
        if (llvm::isa<clang::DoStmt>(given)) {  // Its test was written first, and runs last.
            path_.defined = before.defined;
            path_.defined_unless_jumped = before.defined_unless_jumped;
        }
        const Bindings in_test = scope_.bindings;
        const std::set<std::size_t> defined_in_test = path_.defined_unless_jumped;
        std::string body = statement(*body_of(given));
        scope_.bindings = in_test.unchanged_in(scope_.bindings);
        if (path_.may_have_jumped) path_.defined_unless_jumped = defined_in_test;  // A `continue` comes here too.
        return body;
    });
    breaks_.pop_back();
    --open_loops_;
    path_ = before;
    scope_.bindings = afterwards;
    return form ? block_of("", lines) : lines;
}

std::string StatementWriter::selection(const clang::SwitchStmt& given) {
    const std::string test = expression(*given.getCond());
    const Path before = path_;
    Bindings unchanged = scope_.bindings;
    unchanged.forget_changes_in(&given);
    const auto enter = [&] {
        scope_.bindings = unchanged;
        path_ = before;
        path_.is_certain = false;
    };
    enter();
    breaks_.emplace_back();
    std::string lines = selection_text(given, test, enter);
    std::vector<Path> ends = std::move(breaks_.back());
    breaks_.pop_back();
    ends.push_back(std::exchange(path_, before));
    scope_.bindings = unchanged;
    path_.may_have_jumped = before.may_have_jumped || jumps_out(&given, clang::Stmt::ContinueStmtClass);
    if (!has_default(given)) return lines;
    for (const std::size_t variable : ends.front().defined_unless_jumped) {
        const auto defines_it = [&](const Path& end) { return end.defined_unless_jumped.contains(variable); };
        if (!std::ranges::all_of(ends, defines_it)) continue;
        path_.defined_unless_jumped.insert(variable);
        if (!path_.may_have_jumped) path_.defined.insert(variable);
    }
    return lines;
}

std::string StatementWriter::jump(const clang::Stmt& given) {
    const bool breaks = llvm::isa<clang::BreakStmt>(given);
    if (llvm::isa<clang::ReturnStmt>(given) || (breaks ? breaks_.empty() : open_loops_ == 0))
        refuse(given, "it may leave in the middle");
    if (breaks) breaks_.back().push_back(path_);
    path_.may_have_jumped = true;
    return breaks ? "break;\n" : "continue;\n";
}

std::string StatementWriter::skippable(const std::vector<const clang::Stmt*>& statements) {
    std::string lines;
    ++open_loops_;
    for (const clang::Stmt* each : statements) lines += statement(*each);
    --open_loops_;
    return block_of("do", lines) + "while (0);\n";
}

}  // namespace pdlb::cc
