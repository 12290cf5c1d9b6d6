#include "kernel/analysis/evaluator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace pdlb::kernel {
namespace {

constexpr double unknown_argument = 64;
/// Terms don't wrap round as a 32-bit counter does, so an end that is found beyond this may never come.
constexpr double longest_loop = 0x1p30;

std::optional<Number> component_of(const NumberArgument& number, double component) {
    if (number.values.size() == 1) return number.values[0];
    if (component < 0 || component >= double(number.values.size())) return std::nullopt;
    return number.values[std::size_t(component)];
}

std::optional<Number> field_of(const BytesArgument& record, double offset, double type) {
    if (type < 0 || type > double(Scalar::f64)) return std::nullopt;
    const auto scalar = static_cast<Scalar>(int(type));
    if (offset < 0 || offset + double(size_of(scalar)) > double(record.bytes.size())) return std::nullopt;
    return decode_scalar(scalar, &record.bytes[std::size_t(offset)]);
}

}  // namespace

TermEvaluator::TermEvaluator(const TermTable& terms, const Launch& launch, const LaunchGrid& grid)
    : terms_(terms), launch_(launch), grid_(grid), slots_(terms.size()) {
    for (TermId id = 0; id < terms.size(); ++id) {
        const Variables variables = terms[id].variables;
        const auto loops = std::uint32_t(std::bit_width(variables / variable::counter(0)));
        slots_[id].level = loops > 0 || (variables & variable::any_id) != 0 ? loops + 1 : 0;
    }
    change_from(0);
}

void TermEvaluator::change_from(std::size_t level) {
    std::fill(changed_.begin() + std::ptrdiff_t(level), changed_.end(), ++now_);
}

void TermEvaluator::set_item(const WorkItem& item) {
    item_ = item;
    change_from(1);
}

void TermEvaluator::set_counter(std::size_t depth, double value) {
    if (counters_.at(depth) == value) return;
    counters_[depth] = value;
    change_from(depth + 2);
}

bool TermEvaluator::is_guess(TermId id) const {
    return terms_[id].data_variables != 0 || (lacks_argument_ && (terms_[id].variables & variable::arguments) != 0);
}

double TermEvaluator::evaluate(const SymbolicTerm& term) {
    ++effort_;
    const auto operand = [&](std::size_t index) { return (*this)(term.operands[index]); };
    if (term.op >= TermOp::floor) return calculate(term.op, operand(0), 0);
    if (term.op >= TermOp::add) return calculate(term.op, operand(0), operand(1));
    if (term.op == TermOp::constant) return term.number;
    const auto n = std::size_t(term.number);
    // clang-format off
    switch (term.op) {
        case TermOp::global_size: return grid_.global[n];
        case TermOp::local_size: return grid_.local[n];
        case TermOp::global_offset: return grid_.offset[n];
        case TermOp::global_id: return grid_.offset[n] + item_.group[n] * grid_.local[n] + item_.local[n];
        case TermOp::local_id: return item_.local[n];
        case TermOp::group_id: return item_.group[n];
        case TermOp::counter: return counters_[n];
        case TermOp::data: return operand(0);
        case TermOp::select: return operand(operand(0) != 0 ? 1 : 2);
        case TermOp::bind: case TermOp::search: return with_counter(term);
        default: return argument(term);
    }
    // clang-format on
}

double TermEvaluator::argument(const SymbolicTerm& term) {
    std::optional<Number> value;
    if (const auto index = std::size_t(term.number); index < launch_.arguments.size()) {
        const auto* number = std::get_if<NumberArgument>(&launch_.arguments[index]);
        const auto* record = std::get_if<BytesArgument>(&launch_.arguments[index]);
        const double position = (*this)(term.operands[0]);
        if (term.op == TermOp::argument && number != nullptr) value = component_of(*number, position);
        if (term.op == TermOp::field && record != nullptr)
            value = field_of(*record, position, (*this)(term.operands[1]));
    }
    if (value && !std::isnan(*value)) return double(std::clamp(*value, -0x1p200L, 0x1p200L));
    lacks_argument_ = true;
    return unknown_argument;
}

double TermEvaluator::with_counter(const SymbolicTerm& term) {
    if (effort_ > effort_limit) return -1;
    const auto depth = std::size_t(term.number);
    const double earlier = counters_[depth];
    if (term.op == TermOp::bind) set_counter(depth, (*this)(term.operands[1]));
    const double value = term.op == TermOp::bind ? (*this)(term.operands[0]) : first_zero(term.operands[0], depth);
    set_counter(depth, earlier);
    return value;
}

// A loop that has stopped stays stopped, so the search can double its step and then bisect.
double TermEvaluator::first_zero(TermId condition, std::size_t depth) {
    const auto holds_at = [&](double counter) {
        set_counter(depth, counter);
        return (*this)(condition) != 0;
    };
    double holds = -1;
    double fails = 0;
    while (holds_at(fails)) {
        if (fails > longest_loop || (terms_[condition].variables & variable::counter(depth)) == 0) return -1;
        holds = fails;
        fails = 2 * fails + 1;
    }
    while (fails - holds > 1) {
        const double middle = std::floor((holds + fails) / 2);
        (holds_at(middle) ? holds : fails) = middle;
    }
    return fails;
}

}  // namespace pdlb::kernel
