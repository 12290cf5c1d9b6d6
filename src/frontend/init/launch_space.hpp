#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/steps.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::init {

/// A number that a kernel takes by value: an argument, a component of a short vector of integers, or a struct's field.
struct Slot {
    std::size_t position = 0;  ///< Of its parameter.
    std::size_t offset = 0;    ///< In the parameter's bytes.
    DataType type;
    std::string name;
    bool is_extent = false;  ///< Its name or its use suggests that it is a size of the problem.
};

/// A guess at a launch, for any size `n` of the problem.
struct LaunchChoice {
    std::size_t n = 0;
    Extent local;
    bool is_one_group = false;               ///< Otherwise the range is `n` each way, rounded up to whole groups.
    std::vector<std::optional<int>> values;  ///< For each slot. None stands for `n`.
    int data = 0;                            ///< What buffers of integers hold.
};

/// What is open in the launches of one kernel, which must outlive it.
class LaunchSpace {
public:
    explicit LaunchSpace(const kernel::KernelAnalysis& kernel);

    const kernel::KernelAnalysis& kernel() const { return kernel_; }
    const std::vector<Slot>& slots() const { return slots_; }
    std::size_t dimensions() const { return dimensions_; }
    bool has_required_group() const { return kernel_.signature.required_local[0] != 0; }
    bool uses_group() const { return work_groups_[0].count() > 1 || has_required_group(); }
    /// If so, only one group is safe, since a device need not run groups side by side.
    bool may_wait_for_groups() const;

    /// The likeliest launch, before any is evaluated.
    LaunchChoice first_choice() const;
    /// The likeliest first.
    const std::vector<Extent>& work_groups() const { return work_groups_; }
    Launch launch_of(const LaunchChoice& choice) const;

private:
    void add_slots(std::size_t position);

    const kernel::KernelAnalysis& kernel_;
    std::size_t dimensions_;
    std::vector<Extent> work_groups_;
    std::vector<Slot> slots_;
};

}  // namespace pdlb::init
