#include "frontend/cc/polyhedral/interval.hpp"

#include <cmath>

#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {

Interval::Interval() : Interval(between(-HUGE_VAL, HUGE_VAL)) {}

Interval::Interval(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

Interval Interval::between(double low, double high) {
    return Interval({.low = low, .high = high});
}

Interval Interval::of_type(Scalar type) {
    if (size_of(type) > 2) return {};
    const double count = std::ldexp(1.0, int(8 * size_of(type)));
    return opencl_type(type).starts_with('u') ? between(0, count - 1) : between(-count / 2, count / 2 - 1);
}

Interval Interval::of_size(const std::string& text) {
    return Interval({.kind = Kind::size, .text = text});
}

Interval Interval::of_index(const Index& index, const isl::set& where) {
    return Interval({.kind = Kind::index, .index = index, .where = where});
}

Interval Interval::of_value(const std::string& name) {
    return Interval({.kind = Kind::value, .text = name});
}

Interval Interval::of_load(const Load& load, const Interval& positions) {
    return Interval({.kind = Kind::load, .operands = {positions}, .load = load});
}

Interval Interval::of_position(const std::vector<Interval>& subscripts, const Names& extents) {
    Interval position = subscripts.front();
    for (std::size_t inner = 1; inner < subscripts.size(); ++inner) {
        position =
            position.with(Kind::product, of_size(grouped(extents[inner - 1]))).with(Kind::sum, subscripts[inner]);
    }
    return position;
}

Interval Interval::from(double low) const {
    return with(Kind::meet, between(low, HUGE_VAL));
}

Interval Interval::with(Kind operation, const Interval& other) const {
    if (operation == Kind::hull && other == *this) return *this;
    return Interval({.kind = operation, .operands = {*this, other}});
}

}  // namespace pdlb::cc
