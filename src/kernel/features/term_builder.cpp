#include "kernel/features/term_builder.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

namespace pdlb::kernel {

TermId TermBuilder::make(const SymbolicTerm& term) {
    if (const auto found = known_.find(term); found != known_.end()) return found->second;
    Variables variables = 0;
    std::uint32_t height = 0;
    for (std::size_t index = 0; index < traits_of(term.op).operands; ++index) {
        variables |= all_variables(term.operands.at(index));
        height = std::max(height, terms_[term.operands.at(index)].height);
    }
    return known_[term] = height < TermTable::max_height ? terms_.add(term) : data(variables, 1);
}

TermId TermBuilder::constant(double value) {
    return make({.number = std::isnan(value) ? 0 : std::clamp(value, -0x1p200, 0x1p200)});
}

TermId TermBuilder::leaf(TermOp op, std::size_t number) {
    return make({.op = op, .number = double(number)});
}

TermId TermBuilder::data(Variables changes_with, double stand_in) {
    return make({TermOp::data, {constant(stand_in)}, double(changes_with)});
}

TermId TermBuilder::apply(TermOp op, TermId a, TermId b) {
    if (traits_of(op).operands == 1)
        return is_constant(a) ? constant(calculate(op, terms_[a].number, 0)) : make({op, {a}});
    if (is_constant(a) && is_constant(b)) return constant(calculate(op, terms_[a].number, terms_[b].number));
    if ((op == TermOp::add || op == TermOp::multiply) && is_constant(a)) std::swap(a, b);
    if ((op == TermOp::add || op == TermOp::subtract) && is_constant(b, 0)) return a;
    if ((op == TermOp::multiply || op == TermOp::divide) && is_constant(b, 1)) return a;
    if (op == TermOp::multiply && is_constant(b, 0)) return b;
    if (op == TermOp::subtract && terms_[b].op == TermOp::subtract && terms_[b].operands[0] == a)
        return terms_[b].operands[1];
    const bool never_negative = terms_[a].op >= TermOp::global_size && terms_[a].op <= TermOp::counter;
    if (op == TermOp::as_unsigned && terms_[b].number >= 32 && never_negative) return a;
    return make({op, {a, b}});
}

TermId TermBuilder::select(TermId condition, TermId if_true, TermId if_false) {
    if (if_true == if_false || is_constant(condition, 0)) return if_false;
    return is_constant(condition) ? if_true : make({TermOp::select, {condition, if_true, if_false}});
}

TermId TermBuilder::integer_product(TermId a, TermId b) {
    const auto scrambles = [&](TermId id) {
        return is_constant(id) && std::abs(terms_[id].number) > 0x1p20 && std::fmod(terms_[id].number, 2) != 0;
    };
    return scrambles(a) || scrambles(b) ? data(all_variables(a) | all_variables(b), 1) : multiply(a, b);
}

TermId TermBuilder::compare(TermOp less_or_equal, TermId a, TermId b) {
    if (!has_data(a) && !has_data(b)) return apply(less_or_equal, a, b);
    // An id against a size that was read from memory is a test of the range's edge, which few work-items fail.
    const auto tests_edge = [&](TermId index, TermId size) {
        return less_or_equal == TermOp::less && !has_data(index) && (all_variables(index) & variable::any_id) != 0 &&
               (all_variables(size) & variable::any_id) == 0;
    };
    if (tests_edge(a, b) || tests_edge(b, a)) return data(0, tests_edge(a, b) ? 0.95 : 0.05);
    return data(all_variables(a) | all_variables(b), 0.5);
}

TermTable TermBuilder::extract(WorkLoop& body) const {
    TermTable used;
    std::vector<std::optional<TermId>> copies(terms_.size());
    const std::function<void(TermId&)> copy = [&](TermId& id) {
        if (!copies[id]) {
            SymbolicTerm term = terms_[id];
            for (std::size_t index = 0; index < traits_of(term.op).operands; ++index) copy(term.operands.at(index));
            copies[id] = used.add(term);
        }
        id = *copies[id];
    };
    body.for_each_term(copy);
    return used;
}

}  // namespace pdlb::kernel
