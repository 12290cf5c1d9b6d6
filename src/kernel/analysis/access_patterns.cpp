#include "kernel/analysis/access_patterns.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <span>

namespace pdlb::kernel {
namespace {

constexpr double warp_size = 32;
constexpr double sector_bytes = 32;
constexpr double line_bytes = 64;
constexpr double page_bytes = 4096;
/// The lines that a loop this short touches are still in the first-level cache for the next work-item.
constexpr double short_loop = 32;
/// How many earlier accesses are searched for one that has already fetched a line.
constexpr std::size_t line_sharing_window = 16;

/// Bytes from one address to the next; none if data decides.
using Step = std::optional<double>;

struct AccessPattern {
    const MemoryAccess* access = nullptr;
    double runs = 0;
    double address = 0;
    Step item_step = 0;  ///< To the next work-item.
    Step row_step = 0;   ///< To the next row of the work-group.
    Step loop_step = 0;
    double span = 0;  ///< From the launch's first address to its last.
};

struct BufferFootprint {
    double range = 0;    ///< The widest of any access.
    double touched = 0;  ///< Summed over the distinct addresses.
    std::set<TermId> addresses;
};

Traffic& by_step(Step step, double bytes, Traffic& same, Traffic& unit, Traffic& strided, Traffic& irregular) {
    if (!step) return irregular;
    return *step == 0 ? same : *step <= bytes ? unit : strided;
}

double conflict_weight(double step) {
    if (step >= 0x1p62) return 0;
    return std::clamp(std::countr_zero(std::uint64_t(step)) - 8, 0, 4) / 4.0;
}

bool shares_line(const AccessPattern& one, const AccessPattern& other) {
    return one.access->kind == other.access->kind && one.access->parameter == other.access->parameter &&
           one.item_step == other.item_step && one.loop_step == other.loop_step && other.runs >= one.runs &&
           std::abs(one.address - other.address) < line_bytes && one.item_step && one.loop_step;
}

class AccessSurvey {
public:
    AccessSurvey(const TermTable& terms, const LaunchGrid& grid, TermEvaluator& evaluate, LaunchWork& work)
        : terms_(terms),
          grid_(grid),
          evaluate_(evaluate),
          work_(work),
          axis_(grid.fastest_dimension()),
          item_(grid.middle_item()) {
        // Off the group's edges, where kernels clamp, and even, so that both of a pair of work-items are seen.
        for (std::size_t axis = 0; axis < 3; ++axis) item_.local[axis] = grid.local[axis] >= 4 ? 2 : 0;
    }

    void survey(const LoopTally& loop) {
        std::vector<AccessPattern> patterns;
        bool has_barrier = false;
        for (const BlockTally& block : loop.blocks) {
            if (block.runs <= 0) continue;
            has_barrier |= block.block->costs[WorkKind::barriers] > 0;
            for (const MemoryAccess& access : block.block->accesses) patterns.push_back({&access, block.runs});
        }
        if (!patterns.empty()) measure(patterns);
        for (std::size_t index = 0; index < patterns.size(); ++index) {
            const std::size_t window = std::min(index, line_sharing_window);
            record(patterns[index], std::span(patterns).subspan(index - window, window), has_barrier);
        }
        for (const LoopTally& inner : loop.loops) {
            lengths_.push_back(inner.mean_length());
            survey(inner);
            lengths_.pop_back();
        }
    }

    double footprint() const {
        double bytes = 0;
        for (const auto& [parameter, buffer] : footprints_) bytes += std::min(buffer.range, buffer.touched);
        return bytes;
    }

private:
    /// Goes to a work-item, and to the pass that lies `progress` of the way through each enclosing loop.
    void go_to(const WorkItem& item, double progress) {
        evaluate_.set_item(item);
        for (std::size_t depth = 0; depth < lengths_.size(); ++depth)
            evaluate_.set_counter(depth, pass_at(depth, progress));
    }

    double pass_at(std::size_t depth, double progress) const {
        return std::floor(std::max(lengths_[depth] - 1, 0.0) * progress);
    }

    void measure_steps(std::span<AccessPattern> patterns, Step AccessPattern::*step, Variables moved) {
        for (AccessPattern& pattern : patterns) {
            const TermId address = pattern.access->address;
            const bool irregular = (terms_[address].data_variables & moved) != 0;
            pattern.*step = irregular ? Step() : std::abs(evaluate_(address) - pattern.address);
        }
    }

    void measure_item_steps(std::span<AccessPattern> patterns, Step AccessPattern::*step, std::size_t axis) {
        WorkItem neighbour = item_;
        ++neighbour.local[axis];
        go_to(neighbour, 0.5);
        measure_steps(patterns, step, variable::local_id(axis));
    }

    void measure(std::span<AccessPattern> patterns) {
        go_to({}, 0);
        for (AccessPattern& pattern : patterns) pattern.span = evaluate_(pattern.access->address);
        go_to(grid_.last_item(), 1);
        for (AccessPattern& pattern : patterns)
            pattern.span = std::abs(evaluate_(pattern.access->address) - pattern.span);

        go_to(item_, 0.5);
        for (AccessPattern& pattern : patterns) pattern.address = evaluate_(pattern.access->address);
        if (!lengths_.empty()) {
            const std::size_t depth = lengths_.size() - 1;
            evaluate_.set_counter(depth, pass_at(depth, 0.5) + 1);
            measure_steps(patterns, &AccessPattern::loop_step, variable::counter(depth));
        }
        measure_item_steps(patterns, &AccessPattern::item_step, axis_);
        if (axis_ < 2 && grid_.local[axis_] < warp_size)
            measure_item_steps(patterns, &AccessPattern::row_step, axis_ + 1);
    }

    void record(const AccessPattern& pattern, std::span<const AccessPattern> earlier, bool has_barrier) {
        const MemoryAccess& access = *pattern.access;
        if (access.parameter) add_to_footprint(pattern, footprints_[*access.parameter]);
        if (access.kind == MemoryAccess::Kind::atomic) {
            if (pattern.item_step == 0) work_.contended_atomics += pattern.runs;
            return;
        }
        GlobalAccesses& sums = access.kind == MemoryAccess::Kind::load ? work_.loads : work_.stores;
        const auto bytes = double(access.bytes);
        Traffic& by_item = by_step(pattern.item_step, bytes, sums.same, sums.unit, sums.strided, sums.irregular);
        Traffic& by_pass = lengths_.empty() ? sums.outside_loops
                                            : by_step(pattern.loop_step, bytes, sums.loop_invariant, sums.loop_unit,
                                                      sums.loop_strided, sums.loop_irregular);
        for (Traffic* traffic : {&sums.all, &by_item, &by_pass}) {
            traffic->count += pattern.runs;
            traffic->bytes += pattern.runs * bytes;
        }
        sums.sectors += pattern.runs * sectors_of(pattern) / warp_size;
        if (std::ranges::none_of(earlier, [&](const AccessPattern& other) { return shares_line(pattern, other); })) {
            record_lines(cpu_step(pattern, has_barrier), pattern, sums);
        }
    }

    /// Of one warp, which takes as many rows of its group as it needs to fill up.
    double sectors_of(const AccessPattern& pattern) const {
        const auto bytes = double(pattern.access->bytes);
        const double width = std::min(grid_.local[axis_], warp_size);
        const double rows = std::min(warp_size, grid_.group_size()) / width;
        const double apart = std::max(bytes, sector_bytes);
        const double row_bytes = bytes + (width - 1) * std::min(pattern.item_step.value_or(apart), apart);
        const double row_apart = std::max(row_bytes, sector_bytes);
        const double warp_bytes = row_bytes + (rows - 1) * std::min(pattern.row_step.value_or(row_apart), row_apart);
        return std::ceil(warp_bytes / sector_bytes);
    }

    /// Between two barriers, PoCL runs all of a group's work-items before the next pass.
    Step cpu_step(const AccessPattern& pattern, bool has_barrier) const {
        if (lengths_.empty() || has_barrier) return pattern.item_step;
        const bool reused = lengths_.back() <= short_loop && pattern.item_step && pattern.loop_step;
        return reused ? std::min(*pattern.item_step, *pattern.loop_step) : pattern.loop_step;
    }

    static void record_lines(Step step, const AccessPattern& pattern, GlobalAccesses& sums) {
        const double most = std::max(double(pattern.access->bytes), line_bytes);
        const double lines = pattern.runs * std::min(step.value_or(most), most) / line_bytes;
        sums.cache_lines += lines;
        if (!step || *step >= page_bytes) sums.far_lines += lines;
        if (step) sums.conflict_lines += lines * conflict_weight(*step);
    }

    /// An access touches no more than it moves, nor than one element for each value of what its address depends on.
    void add_to_footprint(const AccessPattern& pattern, BufferFootprint& buffer) const {
        const TermNode& address = terms_[pattern.access->address];
        const Variables moving = address.variables | address.data_variables;
        auto touched = double(pattern.access->bytes);
        double range = pattern.span + touched;
        const double moved = pattern.runs * grid_.work_items() * touched;
        for (std::size_t axis = 0; axis < 3; ++axis) {
            if ((moving & variable::local_id(axis)) != 0) touched *= grid_.local[axis];
            if ((moving & variable::group_id(axis)) != 0) touched *= grid_.groups(axis);
        }
        // Data is taken to pick among one element for each work-item, unless a loop walks on from there.
        if (address.data_variables != 0) range = address.variables >= variable::counter(0) ? HUGE_VAL : range + touched;
        for (std::size_t depth = 0; depth < lengths_.size(); ++depth) {
            if ((moving & variable::counter(depth)) != 0) touched *= lengths_[depth];
        }
        buffer.range = std::max(buffer.range, range);
        if (buffer.addresses.insert(pattern.access->address).second) buffer.touched += std::min(touched, moved);
    }

    const TermTable& terms_;
    const LaunchGrid& grid_;
    TermEvaluator& evaluate_;
    LaunchWork& work_;
    std::size_t axis_;
    WorkItem item_;
    std::vector<double> lengths_;  ///< Of the enclosing loops, outermost first.
    std::map<std::size_t, BufferFootprint> footprints_;
};

}  // namespace

void describe_accesses(const LoopTally& body, const TermTable& terms, const LaunchGrid& grid, TermEvaluator& evaluate,
                       LaunchWork& work) {
    AccessSurvey survey(terms, grid, evaluate, work);
    survey.survey(body);
    work.footprint_bytes = survey.footprint();
}

}  // namespace pdlb::kernel
