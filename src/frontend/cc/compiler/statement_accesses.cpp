// How StatementWriter reads and writes variables and elements.

#include <fmt/core.h>

#include <algorithm>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/statement_writer.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

/// `target sign= operand`, however it is written. With no operand, it is one.
struct UpdateInPlace {
    char sign = 0;
    const clang::Expr* operand = nullptr;
};

UpdateInPlace update_in_place(const clang::Expr& given, const clang::ASTContext& ast) {
    if (const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(&given)) return {unary->isIncrementOp() ? '+' : '-'};
    const auto* binary = llvm::cast<clang::BinaryOperator>(&given);
    if (binary->getOpcode() == clang::BO_Assign) {
        const clang::Expr& target = *target_of(given);
        binary = llvm::dyn_cast<clang::BinaryOperator>(binary->getRHS()->IgnoreParens());
        if (binary == nullptr || binary->isAssignmentOp() || binary->isLogicalOp() || has_effects(*binary) ||
            spelling_of(*binary->getLHS()->IgnoreParenImpCasts(), ast) != spelling_of(target, ast))
            return {};
    }
    const char sign = binary->getOpcodeStr().front();
    const bool commutes = std::string_view("+-&|^").find(sign) != std::string_view::npos;
    return commutes && binary->getRHS()->getType()->isIntegerType() ? UpdateInPlace{sign, binary->getRHS()}
                                                                    : UpdateInPlace{};
}

}  // namespace

void StatementWriter::use(std::size_t variable, bool reads, bool writes, std::optional<std::size_t> element_loop) {
    if (scope_.is_inner(variable)) {
        inner_variables_.insert(variable);
        return;
    }
    auto found = std::ranges::find(statement_.uses, variable, &Use::variable);
    if (found == statement_.uses.end()) found = statement_.uses.insert(found, {variable, {}, element_loop});
    found->effect.reads = found->effect.reads || (reads && !flow_.defined_unless_jumped.contains(variable));
    found->effect.writes = found->effect.writes || writes;
    if (!writes || scope_.nest.variables[variable].elements > 0) return;
    flow_.defined_unless_jumped.insert(variable);
    if (!flow_.may_have_jumped) flow_.defined.insert(variable);
}

PlaceFinder StatementWriter::places() {
    return {scope_,
            [this](const clang::Expr& subscript) {
                std::string text = expression(subscript);
                return std::pair(std::move(text), intervals_.of(subscript));
            },
            [this](const clang::ConditionalOperator& choice) { return picked_by(choice); }};
}

Place StatementWriter::held(Place place) {
    for (Place::Subscript& subscript : place.subscripts) {
        if (subscript.text.empty()) continue;
        if (subscript.holder) use(*subscript.holder, true, false);
        subscript.holder = scope_.new_variable("offset", Scalar::i64, position_.loops.size(), nesting_ > 0);
        use(*subscript.holder, false, true);
        const std::string& name = scope_.nest.variables[*subscript.holder].name;
        prelude_ += fmt::format("{} = {};\n", name, subscript.text);
        subscript.text = name;
    }
    return place;
}

Interval StatementWriter::interval_of(const Place::Subscript& subscript) const {
    const Interval affine = Interval::of_index(subscript.index, flow_.where);
    return subscript.text.empty() ? affine : affine.with(Interval::Kind::sum, subscript.interval);
}

/// With a last subscript that counts the array's elements, and with a table's rows made flat.
Place StatementWriter::in_elements(Place place, Scalar type, const clang::Expr& at) {
    if (place.units) {
        Place::Subscript& last = place.subscripts.back();
        const auto size = long(size_of(place.units->type));
        const std::optional<isl::pw_aff> bytes = last.index.affine(scope_.nest.sizes);
        if (!bytes || !flow_.where.is_subset(bytes->mod(long(size_of(type))).eq_set(constant(0))))
            refuse(at, fmt::format("the subscript of the member '{}' is not affine", scope_.spelling(at)));
        scope_.require_no_wrap(last.index.wraps, flow_.where);
        last.index = Index(bytes->scale_down(size).floor());
        if (!last.text.empty()) last.text = fmt::format("{} / {}", grouped(last.text), size);
        last.interval = last.interval.with(Interval::Kind::quotient, Interval::exactly(double(size)));
    }
    if (!place.is_table) return place;
    if ((place.depends_on_data() && place.subscripts.size() > 2) || (place.units && place.units->is_mixed)) {
        refuse(at, fmt::format("the rows of '{}' lie apart, and hold structs that are mixed or picked by data; keep "
                               "them in one array",
                               place.root->text));
    }
    for (; place.subscripts.size() > 2; place.extents.erase(place.extents.begin() + 1)) {
        place.subscripts[2].index =
            place.subscripts[1].index.times(std::stol(place.extents[1])).plus(place.subscripts[2].index);
        place.subscripts.erase(place.subscripts.begin() + 1);
    }
    return place;
}

StatementWriter::Number StatementWriter::access_element(Place place, Scalar type, const Mode& mode,
                                                        const clang::Expr& at) {
    if (mode.writes && place.root->is_copy && place.root->type->isArrayType()) scope_.note_write(*place.root, at);
    place = in_elements(std::move(place), type, at);
    Access access{0, {mode.reads, mode.writes, flow_.is_certain && !flow_.may_have_jumped}, flow_.where};
    const bool is_windowed_table = scope_.is_windowed_table(place);
    if (is_windowed_table && mode.writes)
        refuse(at,
               fmt::format(
                   "it writes rows of '{}', which lie apart, by subscripts that depend on data; keep them in one array",
                   place.root->text));
    // Where an array's type bounds a subscript, it needs no window.
    const bool needs_window =
        is_windowed_table || std::ranges::any_of(place.subscripts, [](const Place::Subscript& each) {
            return !each.text.empty() && each.extent == 0;
        });
    Names texts;
    std::vector<Interval> intervals;
    bool is_narrow = false;
    for (const Place::Subscript& subscript : place.subscripts) {
        scope_.require_no_wrap(subscript.index.wraps, flow_.where);
        if (subscript.holder) use(*subscript.holder, true, false);
        is_narrow = is_narrow || subscript.index.is_narrow;
        texts.push_back(subscript.index.text(flow_.where));
        intervals.push_back(interval_of(subscript));
        access.subscripts.push_back(subscript.index);
        if (subscript.text.empty()) continue;
        texts.back() = texts.back() == "0" ? subscript.text : grouped(texts.back()) + " + " + subscript.text;
        access.effect.is_certain = false;
        if (subscript.extent == 0) continue;
        texts.back() = helpers_.bounded(texts.back(), subscript.extent);
        intervals.back() = Interval::between(0, double(subscript.extent - 1));
        const isl::pw_aff any = parameter(scope_.nest.inner_iterators.emplace_back(scope_.nest.new_name("any")));
        access.where =
            access.where.intersect(any.ge_set(constant(0))).intersect(any.lt_set(constant(subscript.extent)));
        access.subscripts.back() = Index(any);
    }
    if (scope_.is_local(*place.root->variable)) {
        const std::size_t variable = scope_.variable_for(*place.root);
        use(variable, mode.reads, mode.writes);
        touches_.push_back({{false, variable}, mode});
        return {fmt::format("{}[{}]", scope_.nest.variables[variable].name, flat_position(texts, place.extents)),
                Interval::of_type(type)};
    }

    const Place::Subscript& last = place.subscripts.back();
    const std::optional<long> member =
        place.units && last.text.empty() ? constant_value(last.index.terms().at({})) : std::nullopt;
    const bool is_mixed = place.units && place.units->is_mixed;
    access.array = scope_.array_for(place, is_mixed ? place.units->type : type, mode.writes, at);
    access.atomic = mode.atomic;
    access.is_scatter = mode.writes && mode.atomic == 0 && needs_window;
    access.is_certain_in_branch =
        flow_.is_certain_in_branch && !flow_.may_have_jumped && !needs_window && !place.depends_on_data();
    access.is_linear = mode.is_linear;
    access.line = line_of(at, ast_);
    access.number = ++scope_.nest.accesses_made;
    Array& array = scope_.nest.arrays[access.array];
    array.is_narrow = array.is_narrow || is_narrow;
    std::string position = flat_position(texts, place.is_table ? Names{array.name + "row"} : place.extents);
    Interval positions = place.is_table ? Interval::exactly(0) : Interval::of_position(intervals, place.extents);
    if (is_windowed_table) {
        access.row_window = intervals[0].from(0);
        access.window = intervals[1].from(0);
        if (place.subscripts[0].text.empty()) access.row = place.subscripts[0].index.affine(scope_.nest.sizes);
        if (is_narrow)
            refuse(at, fmt::format("a subscript of '{}' is an unsigned product; make it signed", place.root->text));
        access.subscripts.clear();
        access.effect.is_certain = false;
        position = helpers_.in_row(texts[0], texts[1], array.name);
    } else if (needs_window) {
        // What a test keeps from the array is most often a mark such as -1.
        if (!flow_.is_certain || flow_.may_have_jumped) positions = positions.from(double(member.value_or(0)));
        access.window = positions;
        access.is_checked = true;
        access.subscripts.clear();
        position = helpers_.within(position, array.name);
    }
    statement_.accesses.push_back(access);
    touches_.push_back({{true, access.array}, mode});

    const long step = member ? place.units->count : long(size_of(type) / size_of(array.type));
    std::string element = fmt::format("{}[{}]", array.name, position);
    if (!is_mixed && is_floating(type) != is_floating(array.type)) {
        element = fmt::format("as_{}({})", opencl_type(type), element);
    } else if (is_mixed || type != array.type) {
        element = fmt::format("(*(global {}*)&{})", opencl_type(type), element);
    }
    return {element, Interval::of_load({access.number, access.array, type, step}, positions)};
}

StatementWriter::Number StatementWriter::access_path(const Path& path, Scalar type, const Mode& mode,
                                                     const clang::Expr& at) {
    Bindings& bindings = scope_.bindings;
    const clang::VarDecl* named = path.whole_variable();
    Interval known = bindings.intervals.contains(named) ? bindings.intervals.at(named)
                     : bindings.numbers.contains(named) ? Interval::of_index(bindings.numbers.at(named), flow_.where)
                                                        : Interval::of_type(type);
    const bool is_unstored = scope_.unstored.contains(named);
    if (is_unstored && (mode.writes || !bindings.numbers.contains(named)))
        refuse(at, fmt::format("it steps '{}' in a loop that does not count; work it out from the loops' variables",
                               path.text));
    if (!mode.writes && (is_unstored || bindings.replaced.contains(named)))
        return {fmt::format("({}){}", opencl_type(type), grouped(bindings.numbers.at(named).text(flow_.where))), known};
    if (bindings.texts.contains(named)) return {bindings.texts.at(named), known};
    if (const auto sums = position_.sums.find(named); sums != position_.sums.end()) {
        use(sums->second.variable, true, mode.writes, sums->second.loop);
        return {fmt::format("{}[{}]", scope_.nest.variables[sums->second.variable].name,
                            scope_.nest.loops[sums->second.loop].iterator)};
    }
    if (mode.writes) scope_.note_write(path, at);
    if (scope_.is_fixed(path)) {
        const std::string name = scope_.value_for(path, type);
        return {name, Interval::of_value(name)};
    }
    const std::size_t variable = scope_.variable_for(path);
    use(variable, mode.reads, mode.writes);
    touches_.push_back({{false, variable}, mode});
    if (named == nullptr && scope_.member_values.contains(variable)) known = scope_.member_values[variable];
    if (mode.writes && named == nullptr) scope_.member_values.erase(variable);
    if (mode.writes && named != nullptr) {
        bindings.forget(named);
        give_value(scope_, *named, Interval::of_type(type));
    }
    return {scope_.nest.variables[variable].name, known};
}

void StatementWriter::revise(const Path& path, const Interval& interval) {
    if (path.whole_variable() == nullptr) {
        scope_.member_values.insert_or_assign(scope_.variable_for(path), interval);
        return;
    }
    scope_.given_values.pop_back();
    give_value(scope_, *path.variable, interval);
}

StatementWriter::Number StatementWriter::access(const Place& place, clang::QualType type, const Mode& mode,
                                                const clang::Expr& at) {
    const Scalar scalar = scope_.scalar(type, at);
    if (!place.is_path()) return access_element(place, scalar, mode, at);
    if (!place.is_cast) return access_path(*place.root, scalar, mode, at);
    if (mode.writes)
        refuse(at, fmt::format("it writes '{}' through a pointer to another type; use 'memcpy'", place.root->text));
    const Scalar own = scope_.scalar(place.root->type, at);
    return {fmt::format("as_{}(({}){})", opencl_type(scalar), opencl_type(own),
                        grouped(access_path(*place.root, own, mode, at).text)),
            Interval::of_type(scalar)};
}

std::string StatementWriter::object(const clang::Expr& place, bool reads, bool writes) {
    scope_.scalar(place);
    const bool is_last = unused_ != nullptr && target_of(*unused_) == &place;
    const Number number = access(places().of_object(place), place.getType(), {reads, writes, is_last}, place);
    intervals_.note(place, number.interval);
    return number.text;
}

std::optional<std::string> StatementWriter::atomic_update(const clang::Expr& given) {
    const clang::Expr* target = target_of(given);
    if (target == nullptr || position_.is_independent || !target->getType()->isIntegerType()) return std::nullopt;
    const Scalar type = scope_.scalar(*target);
    const auto [sign, operand] = update_in_place(given, ast_);
    if (sign == 0 || size_of(type) < 4) return std::nullopt;
    const Bindings known = scope_.bindings;
    const Place shape =
        PlaceFinder(scope_, [](const clang::Expr&) { return std::pair("0", Interval()); }).of_object(*target);
    scope_.bindings = known;
    if (!shape.depends_on_data() || scope_.is_local(*shape.root->variable)) return std::nullopt;

    const std::string value = operand != nullptr ? expression(*operand) : "1";
    const Mode mode{true, true, true, sign == '-' ? '+' : sign};
    const std::string element = access(places().of_object(*target), target->getType(), mode, *target).text;
    operations.atomics += repeats_;
    const char* name = sign == '+' ? "add" : sign == '-' ? "sub" : sign == '&' ? "and" : sign == '|' ? "or" : "xor";
    return fmt::format("{}_{}(&{}, ({}){});\n", size_of(type) == 4 ? "atomic" : "atom", name, element,
                       opencl_type(type), grouped(value));
}

}  // namespace pdlb::cc
