#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "kernel/analysis/terms.hpp"

namespace pdlb::kernel {

/// What is counted in a block: the fields of the same names in `LaunchWork`, then the operations that are on vectors.
// clang-format off
enum class WorkKind : std::uint8_t {
    float_ops, float_divisions, double_ops, int_ops, int_divisions, special_ops, branches, barriers,
    global_atomics, local_atomics, local_accesses, private_accesses, on_vectors
};

inline constexpr std::array<std::string_view, 13> work_kind_names{
    "float_ops", "float_divisions", "double_ops", "int_ops", "int_divisions", "special_ops", "branches", "barriers",
    "global_atomics", "local_atomics", "local_accesses", "private_accesses", "on_vectors"};
// clang-format on

struct WorkCounts {
    std::array<double, work_kind_names.size()> counts{};

    double& operator[](WorkKind cost) { return counts[static_cast<std::size_t>(cost)]; }
    double operator[](WorkKind cost) const { return counts[static_cast<std::size_t>(cost)]; }
};

/// A load from or a store to global memory, or an atomic operation on any memory.
struct MemoryAccess {
    enum class Kind : std::uint8_t { load, store, atomic };

    Kind kind = Kind::load;
    TermId address = 0;  ///< In bytes from the start of its buffer.
    std::size_t bytes = 0;
    std::optional<std::size_t> parameter;  ///< That holds the buffer, where it is known.
};

/// All of a loop's instructions that run under one condition.
struct WorkBlock {
    TermId weight = 0;  ///< How often it runs in one pass of its loop: usually 0, 1 or a chance between.
    WorkCounts costs;
    std::vector<MemoryAccess> accesses;
};

/// A loop, or a kernel's body as a loop of one pass.
struct WorkLoop {
    TermId weight = 0;  ///< How often it is entered in one pass of the enclosing loop.
    /// Below 1 if no bound is known. If it has data variables, data can end the loop sooner, or sets its length.
    TermId passes = 0;
    double chained_ops = 0;         ///< In each pass; 0 for a loop with others inside.
    bool counts_in_floats = false;  ///< Rounding may stop its counter, so `passes` is no bound.
    std::vector<WorkBlock> blocks;
    std::vector<WorkLoop> loops;

    /// Calls `visit` with each TermId in it, which that may change.
    void for_each_term(const auto& visit) {
        visit(weight);
        visit(passes);
        for (WorkBlock& block : blocks) {
            visit(block.weight);
            for (MemoryAccess& access : block.accesses) visit(access.address);
        }
        for (WorkLoop& inner : loops) inner.for_each_term(visit);
    }
};

/// A kernel's symbolic counts. One with no terms does nothing.
struct WorkModel {
    TermTable terms;
    WorkLoop body;
    std::size_t local_bytes = 0;  ///< Of the arrays that the kernel declares.
};

}  // namespace pdlb::kernel
