// How StatementWriter follows a pointer that a branch picks. Within one array, a variable takes the subscript that was
// picked.

#include <fmt/core.h>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/statement_writer.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

bool lie_in_one_array(const Place& first, const Place& second) {
    const auto is_narrow = [](const Place::Subscript& subscript) { return subscript.index.is_narrow; };
    return first.root && second.root && first.root->key() == second.root->key() &&
           first.root->is_copy == second.root->is_copy && !first.subscripts.empty() &&
           std::ranges::equal(first.subscripts, second.subscripts, {}, &Place::Subscript::extent,
                              &Place::Subscript::extent) &&
           first.extents == second.extents && first.is_table == second.is_table && first.units == second.units &&
           first.element == second.element && first.is_cast == second.is_cast &&
           std::ranges::none_of(first.subscripts, is_narrow) && std::ranges::none_of(second.subscripts, is_narrow);
}

}  // namespace

std::optional<Place> StatementWriter::either_place(PickedPlace first, PickedPlace second) {
    if (!lie_in_one_array(first.place, second.place)) return std::nullopt;
    Place either = first.place;
    for (std::size_t level = 0; level < either.subscripts.size(); ++level) {
        const Place::Subscript& one = first.place.subscripts[level];
        const Place::Subscript& other = second.place.subscripts[level];
        const Index difference = one.index.plus(other.index.times(-1));
        Place::Subscript& picked = either.subscripts[level];
        // An index that a branch gives is defined only there.
        if (one.text == other.text && difference.terms().size() == 1 &&
            flow_.where.is_subset(difference.terms().at({}).eq_set(constant(0)))) {
            picked.index.wraps = difference.wraps;
            continue;
        }
        const std::size_t holder = scope_.new_variable("offset", Scalar::i64, position_.loops.size(), nesting_ > 0);
        picked = {.text = scope_.nest.variables[holder].name, .extent = one.extent, .holder = holder};
        std::optional<Interval> all;
        for (PickedPlace* side : {&first, &second}) {
            const Place::Subscript& own = side->place.subscripts[level];
            scope_.require_no_wrap(own.index.wraps, side->where);
            if (own.holder) use(*own.holder, true, false);
            side->lines += fmt::format("{} = {}{};\n", picked.text, grouped(own.index.text(side->where)),
                                       own.text.empty() ? "" : " + " + own.text);
            const Interval interval =
                Interval::of_index(own.index, side->where).with(Interval::Kind::sum, own.interval);
            all = all ? all->with(Interval::Kind::hull, interval) : interval;
        }
        picked.interval = *all;
        use(holder, false, true);
    }
    return either;
}

Place StatementWriter::picked_by(const clang::ConditionalOperator& choice) {
    struct Side {
        std::optional<Place> place;  // None if it is never picked.
        isl::set where = never();
        std::string lines;
    };
    const auto writer = [&](Side& side, const clang::Expr& pointer) {
        return [&] {
            if (flow_.is_dead) return "";
            side.where = flow_.where;
            side.lines = hoisted([&] {
                             side.place = held(places().of_pointer(pointer));
                             return "";
                         }).before;
            return "";
        };
    };
    if (has_effects(*choice.getTrueExpr()) || has_effects(*choice.getFalseExpr()))
        refuse(choice, "it changes something while it picks a pointer; do that in a statement of its own");
    const std::string test = truth(*choice.getCond());
    Side yes;
    Side no;
    branches(*choice.getCond(), writer(yes, *choice.getTrueExpr()), writer(no, *choice.getFalseExpr()), false);
    if (!yes.place || !no.place) {
        prelude_ += fmt::format("(void)({});\n", test);
        return places().of_pointer(yes.place ? *choice.getTrueExpr() : *choice.getFalseExpr());
    }
    const std::optional<Place> either =
        either_place({*yes.place, yes.where, yes.lines}, {*no.place, no.where, no.lines});
    if (!either) {
        refuse(choice, fmt::format("the data decides which array '{:.60}' lies in; pick between the elements instead",
                                   scope_.spelling(choice)));
    }
    prelude_ += block_of(fmt::format("if ({})", test), yes.lines) + block_of("else", no.lines);
    return *either;
}

}  // namespace pdlb::cc
