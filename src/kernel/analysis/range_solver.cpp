#include "kernel/analysis/range_solver.hpp"

namespace pdlb::kernel {
namespace {

/// A bound that a pass of the loop moves jumps to the next of a few steps. They leave room for a flag, and for a
/// counter that a remainder brings back.
Range widened(Range before, Range entry, Range after_pass, unsigned width) {
    Range range = join(before, entry);
    if (range.is_empty() || after_pass.is_empty()) return join(range, after_pass);
    const Range all = Range::of_width(width);
    if (after_pass.low < range.low) range.low = after_pass.low >= 0 ? 0 : all.low;
    if (after_pass.high > range.high)
        range.high = after_pass.high <= 1 ? after_pass.high : after_pass.high <= all.high / 2 ? all.high / 2 : all.high;
    return range;
}

}  // namespace

bool update_ranges(std::span<const RangeNode> nodes, std::span<Range> ranges, RangeId first, bool widens) {
    bool has_changed = false;
    for (RangeId id = first; id < ranges.size(); ++id) {
        const RangeNode& node = nodes[id];
        if (comes_from_launch(node.op)) continue;
        const auto [a, b, c] = node.operands;
        const Range range = widens && node.op == RangeOp::loop ? widened(ranges[id], ranges[a], ranges[b], node.width)
                                                               : apply(node, ranges[a], ranges[b], ranges[c]);
        has_changed = has_changed || (node.op == RangeOp::loop && range != ranges[id]);
        ranges[id] = range;
    }
    return has_changed;
}

std::optional<std::vector<Range>> solve_ranges(std::span<const RangeNode> nodes, std::vector<Range> ranges) {
    update_ranges(nodes, ranges, 0, true);
    for (int passes = 0; update_ranges(nodes, ranges, 0, true);) {
        if (++passes == max_widening_passes) return std::nullopt;
    }
    for (int passes = 0; passes < narrowing_passes && update_ranges(nodes, ranges, 0, false);) ++passes;
    return ranges;
}

}  // namespace pdlb::kernel
