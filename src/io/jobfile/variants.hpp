#pragma once

#include <cstddef>
#include <functional>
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

/// Calls `visit` with the bindings of each job that a definition's `each`, `table` and `sweep` make, in that order. The
/// sweep's last axis changes fastest. `unbound` is the definition with no bindings. Fails first if there are no jobs,
/// or more than `most`.
void for_each_variant(const Instance& unbound, std::size_t most,
                      const std::function<void(std::vector<NamedValue>)>& visit);

}  // namespace pdlb::io
