#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernel/analysis/launch_grid.hpp"
#include "kernel/analysis/terms.hpp"

namespace pdlb::kernel {

/// Evaluates terms for one launch, at a work-item and loop counters that the caller sets. A value is kept until
/// something that it depends on changes. Borrows what it is made from.
class TermEvaluator {
public:
    TermEvaluator(const TermTable& terms, const Launch& launch, const LaunchGrid& grid);

    double operator()(TermId id) {
        Slot& slot = slots_[id];
        if (slot.time < changed_[slot.level]) {
            slot.value = evaluate(terms_[id]);
            slot.time = now_;
        }
        return slot.value;
    }

    void set_item(const WorkItem& item);
    void set_counter(std::size_t depth, double value);

    /// True if the term rests on data, or on an argument that the launch lacks. Ask after evaluating it.
    bool is_guess(TermId id) const;
    /// How many terms have been evaluated. Past `effort_limit`, searches give up, so that no model takes long.
    std::size_t effort() const { return effort_; }
    static constexpr std::size_t effort_limit = 200'000;

private:
    /// Level 0 changes never, level 1 with the work-item, and each later one with a loop or any that encloses it.
    struct Slot {
        double value = 0;
        std::uint32_t time = 0;
        std::uint32_t level = 0;
    };

    double evaluate(const SymbolicTerm& term);
    double argument(const SymbolicTerm& term);
    double with_counter(const SymbolicTerm& term);
    double first_zero(TermId condition, std::size_t depth);
    void change_from(std::size_t level);

    const TermTable& terms_;
    const Launch& launch_;
    const LaunchGrid& grid_;
    WorkItem item_;
    std::array<double, variable::max_loop_depth> counters_{};
    std::vector<Slot> slots_;
    std::array<std::uint32_t, variable::max_loop_depth + 2> changed_{};
    std::uint32_t now_ = 0;
    std::size_t effort_ = 0;
    bool lacks_argument_ = false;
};

}  // namespace pdlb::kernel
