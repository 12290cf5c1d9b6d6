#pragma once

#include <cstddef>
#include <vector>

#include "io/formats/value.hpp"
#include "io/jobfile/instance.hpp"

namespace pdlb::io {

/// From `from` up or down to `to`, which is left out. Decimal steps give decimal numbers: 0.3, not 0.30000000000000004.
class NumberRange {
public:
    NumberRange(const Expression& from, const Expression& to, const Expression& step, const Scope& scope);

    std::size_t size() const { return size_; }
    Number operator[](std::size_t index) const;

private:
    Number from_;  // Times `scale_`, as is the step.
    Number step_;
    Number scale_ = 1;
    std::size_t size_ = 0;
};

/// The jobs that a definition's `each`, `table` and `sweep` make, in that order. The sweep's last axis changes fastest.
class Variants {
public:
    /// `unbound` is the definition with no bindings. Fails if there are no jobs, or more than `most`.
    Variants(const Instance& unbound, std::size_t most);

    std::size_t size() const { return size_; }
    std::vector<NamedValue> bindings(std::size_t variant) const;

private:
    /// Parameters that change together, and their values, row after row.
    struct Axis {
        std::vector<std::string> names;
        std::vector<Value> values;
    };

    void add_table(const TableDefinition& table);
    void grow(std::size_t factor, Place place);

    std::vector<Axis> axes_;
    std::size_t size_ = 1;
    std::size_t most_;
};

}  // namespace pdlb::io
