#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/cc/polyhedral/index.hpp"
#include "job/data_type.hpp"

namespace pdlb::cc {

/// Bounds on a number that depends on data, as a formula that the library works out before the nest runs. They may be
/// too narrow, unless they come from an Index alone, so a kernel checks each subscript that relies on them.
class Interval {
public:
    /// Those from `sum` on are the operations of pdlb/nest.h.
    enum class Kind {
        constant,
        size,
        index,
        value,
        load,
        sum,
        difference,
        product,
        quotient,
        remainder,
        mask,
        bits,
        least,
        greatest,
        hull,
        meet,
        wrapped,
        truncated,
        floor,
        root
    };
    /// Elements of an array, `step` positions apart.
    struct Load {
        std::size_t access = 0;  ///< Its `Access::number`.
        std::size_t array = 0;
        Scalar type = Scalar::i32;
        long step = 1;
    };
    struct Node;

    /// Of any number.
    Interval();
    /// Either may be infinite.
    static Interval between(double low, double high);
    static Interval exactly(double number) { return between(number, number); }
    /// The range of a type of up to 16 bits. That of a wider one is of no use as a bound.
    static Interval of_type(Scalar type);
    /// An expression in sizes.
    static Interval of_size(const std::string& text);
    static Interval of_index(const Index& index, const isl::set& where);
    /// One of the nest's values.
    static Interval of_value(const std::string& name);
    static Interval of_load(const Load& load, const Interval& positions);
    /// Of an element's position. `extents` has one entry fewer than `subscripts`.
    static Interval of_position(const std::vector<Interval>& subscripts, const Names& extents);

    Interval with(Kind operation, const Interval& other) const;
    Interval with(Kind operation) const { return with(operation, *this); }
    /// Without what lies below `low`.
    Interval from(double low) const;
    Interval negated() const { return exactly(0).with(Kind::difference, *this); }

    const Node& node() const { return *node_; }
    bool operator==(const Interval& other) const = default;

private:
    explicit Interval(Node node);

    std::shared_ptr<const Node> node_;
};

struct Interval::Node {
    Kind kind = Kind::constant;
    std::vector<Interval> operands;
    double low = 0;
    double high = 0;
    std::string text;  ///< Of a size or a value.
    std::optional<Index> index;
    std::optional<isl::set> where;
    Load load;
};

}  // namespace pdlb::cc
