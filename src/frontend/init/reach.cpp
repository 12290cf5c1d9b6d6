#include "frontend/init/reach.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "job/arguments.hpp"
#include "kernel/analysis/evaluator.hpp"
#include "kernel/analysis/range_solver.hpp"

namespace pdlb::init {
namespace {

using kernel::Range;
using kernel::RangeId;
using kernel::RangeNode;
using kernel::RangeOp;

Range integer_argument(const Argument& argument, const Parameter& parameter, std::size_t offset, unsigned width) {
    std::vector<std::byte> bytes;
    if (const auto* record = std::get_if<BytesArgument>(&argument)) bytes = record->bytes;
    if (const auto* number = std::get_if<NumberArgument>(&argument)) {
        const EncodedValue encoded = encode_argument(*number, parameter);
        bytes.assign(encoded.bytes.begin(), encoded.bytes.begin() + std::ptrdiff_t(encoded.size));
    }
    if (width % 8 != 0 || offset >= bytes.size() || width / 8 > bytes.size() - offset) return Range::of_width(width);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[offset], width / 8);
    return Range::exactly(std::int64_t(bits << (64 - width)) >> (64 - width));
}

/// Evaluates the bounds model twice: for any data, and for the given data.
class ModelReach {
public:
    ModelReach(const kernel::KernelAnalysis& kernel, const Launch& launch, std::size_t image_side, Reach& reach)
        : model_(*kernel.bounds),
          parameters_(kernel.signature.parameters),
          launch_(launch),
          image_side_(image_side),
          reach_(reach) {}

    /// False if the model gives no answer.
    bool add(int data) {
        std::vector<Range> inputs(model_.nodes.size());
        std::vector<RangeNode> with_data = model_.nodes;
        for (RangeId id = 0; id < inputs.size(); ++id) {
            const RangeNode& node = model_.nodes[id];
            if (kernel::comes_from_launch(node.op)) inputs[id] = input(node);
            if (node.op == RangeOp::any && node.width > 1) with_data[id] = {.op = RangeOp::constant, .number = data};
        }
        const auto always = kernel::solve_ranges(model_.nodes, inputs);
        const auto given = with_data == model_.nodes ? always : kernel::solve_ranges(with_data, inputs);
        if (!always || !given) return false;
        reach_.is_proven = true;
        reach_.accesses = model_.accesses.size();
        for (const kernel::BoundedAccess& access : model_.accesses) add(access, *always, *given);
        for (const RangeNode& node : model_.nodes) {
            const bool divides = node.op >= RangeOp::divide && node.op <= RangeOp::unsigned_remainder;
            if (divides && (*always)[node.operands[1]] == Range::exactly(0)) ++reach_.faults;
        }
        return true;
    }

private:
    Range input(const RangeNode& node) const {
        const auto number = std::size_t(node.number);
        const auto exactly = [](std::size_t size) { return Range::exactly(std::int64_t(size)); };
        switch (node.op) {
            case RangeOp::argument:
                return integer_argument(launch_.arguments.at(number), parameters_.at(number),
                                        std::size_t(model_.nodes[node.operands[0]].number), node.width);
            case RangeOp::bytes_of:
                return Range::exactly(farthest_offset);
            case RangeOp::image_width:
            case RangeOp::image_height:
                return exactly(image_side_);
            case RangeOp::global_size:
                return exactly(launch_.global.sizes.at(number));
            case RangeOp::local_size:
                return exactly(launch_.local.sizes.at(number));
            case RangeOp::group_count:
                return exactly(launch_.global.sizes.at(number) / launch_.local.sizes.at(number));
            default:
                return Range::exactly(0);
        }
    }

    /// The parameters into which an access with this size may point.
    std::vector<std::size_t> parameters_of(RangeId size) const {
        std::vector<std::size_t> positions;
        for (std::vector open{size}; !open.empty();) {
            const RangeNode& node = model_.nodes[open.back()];
            open.pop_back();
            if (node.op == RangeOp::join) open.insert(open.end(), {node.operands[0], node.operands[1]});
            if (node.op >= RangeOp::bytes_of && node.op <= RangeOp::image_height)
                positions.push_back(std::size_t(node.number));
        }
        return positions;
    }

    /// The end of the bytes that it may touch: zero if it cannot happen, and none if that is too far to be meant.
    static std::optional<std::int64_t> end_of(const kernel::BoundedAccess& access, const std::vector<Range>& ranges) {
        const Range offset = ranges[access.offset];
        const Range bytes = ranges[access.bytes];
        if (ranges[access.reached].is_empty() || offset.is_empty() || bytes.is_empty()) return 0;
        if (offset.high >= farthest_offset || bytes.high >= farthest_offset || bytes.low < 0) return std::nullopt;
        return std::max<std::int64_t>(offset.high + bytes.high, 1);
    }

    static bool is_within(const kernel::BoundedAccess& access, const std::vector<Range>& ranges) {
        const std::optional<std::int64_t> end = end_of(access, ranges);
        return end == 0 || (end && ranges[access.offset].low >= 0 && *end <= ranges[access.size].low);
    }

    void add(const kernel::BoundedAccess& access, const std::vector<Range>& always, const std::vector<Range>& given) {
        // Only bytes are taken in their whole range. A table for all values of a wider type is seldom meant.
        constexpr std::int64_t most_for_data = 1 << 13U;
        const std::optional<std::int64_t> end = end_of(access, always);
        const std::optional<std::int64_t> given_end = end_of(access, given);
        const bool is_bounded =
            end && (*end <= most_for_data || given_end == 0 || *end <= 16 * given_end.value_or(*end));
        if (end == 0) ++reach_.unreached;
        reach_.is_proven = reach_.is_proven && is_bounded && is_within(access, always);
        bool is_sampled = false;
        for (const std::size_t position : parameters_of(access.size)) {
            BufferReach& buffer = reach_.parameters.at(position);
            buffer.bytes = std::max(buffer.bytes, double((is_bounded ? end : given_end).value_or(0)));
            buffer.is_bounded = buffer.is_bounded && is_bounded;
            is_sampled = parameters_[position].kind != Parameter::Kind::local;
        }
        if (!is_within(access, given)) ++(is_sampled ? reach_.doubts : reach_.faults);
    }

    const kernel::BoundsModel& model_;
    const std::vector<Parameter>& parameters_;
    const Launch& launch_;
    std::size_t image_side_;
    Reach& reach_;
};

/// Follows the work-items at the corners of the range and of its groups, through the first and the last pass of each
/// loop. That is exact where intervals are not, as in `a[i - j]`, but sees only global memory.
class SampledReach {
public:
    SampledReach(const kernel::KernelAnalysis& kernel, const Launch& launch, Reach& reach)
        : model_(kernel.work),
          parameters_(kernel.signature.parameters),
          launch_(launch),
          grid_(launch),
          reach_(reach) {}

    void add() {
        if (model_.terms.size() == 0) return;
        for (std::size_t corner = 0; corner < std::size_t{1} << (2 * launch_.global.dimensions); ++corner) {
            kernel::WorkItem item;
            for (std::size_t axis = 0; axis < launch_.global.dimensions; ++axis) {
                item.local.at(axis) = double(corner >> (2 * axis) & 1U) * (grid_.local.at(axis) - 1);
                item.group.at(axis) = double(corner >> (2 * axis + 1) & 1U) * (grid_.groups(axis) - 1);
            }
            kernel::TermEvaluator evaluate(model_.terms, launch_, grid_);
            evaluate.set_item(item);
            passes_ = 0;
            pass(model_.body, evaluate, 0);
        }
        reach_.faults += underruns_.size();
        reach_.unended_loops = unended_.size();
    }

private:
    static constexpr std::size_t max_passes = 1000;

    void pass(const kernel::WorkLoop& loop, kernel::TermEvaluator& evaluate, std::size_t depth) {
        if (++passes_ > max_passes) return;
        for (const kernel::WorkBlock& block : loop.blocks) {
            if (evaluate(block.weight) <= 0) continue;
            for (const kernel::MemoryAccess& access : block.accesses) add(access, evaluate);
        }
        for (const kernel::WorkLoop& inner : loop.loops) {
            if (evaluate(inner.weight) <= 0) continue;
            const double passes = std::floor(evaluate(inner.passes));
            const bool is_known = !evaluate.is_guess(inner.passes);
            if (is_known && passes < 1) unended_.insert(&inner);
            for (const double counter : std::set{0.0, is_known ? std::max(passes - 1, 0.0) : 0.0}) {
                evaluate.set_counter(depth, counter);
                pass(inner, evaluate, depth + 1);
            }
        }
    }

    void add(const kernel::MemoryAccess& access, kernel::TermEvaluator& evaluate) {
        if (!access.parameter || !parameters_.at(*access.parameter).is_pointer()) return;
        const double address = evaluate(access.address);
        if (evaluate.is_guess(access.address)) return;
        BufferReach& buffer = reach_.parameters[*access.parameter];
        if (address < 0 || address >= double(farthest_offset)) {
            underruns_.insert(&access);
            buffer.may_underrun = buffer.may_underrun || address < 0;
            if (address > 0)
                reach_.overshoot = std::max(reach_.overshoot, std::log2(address / double(farthest_offset)));
        } else if (!buffer.is_bounded) {
            buffer.bytes = std::max(buffer.bytes, address + double(access.bytes));
        }
    }

    const kernel::WorkModel& model_;
    const std::vector<Parameter>& parameters_;
    const Launch& launch_;
    kernel::LaunchGrid grid_;
    Reach& reach_;
    std::size_t passes_ = 0;
    std::set<const kernel::MemoryAccess*> underruns_;
    std::set<const kernel::WorkLoop*> unended_;
};

}  // namespace

Reach reach_of(const kernel::KernelAnalysis& kernel, const Launch& launch, std::size_t image_side, int data) {
    Reach reach{std::vector<BufferReach>(kernel.signature.parameters.size())};
    if (!kernel.bounds || !ModelReach(kernel, launch, image_side, reach).add(data)) {
        for (BufferReach& buffer : reach.parameters) buffer.is_bounded = false;
    }
    const std::size_t faults = reach.faults;
    SampledReach(kernel, launch, reach).add();
    if (reach.is_proven) {  // A sample takes each branch on data, and so may go where no work-item does.
        reach.faults = faults;
        reach.overshoot = 0;
        for (BufferReach& buffer : reach.parameters) buffer.may_underrun = false;
    }
    return reach;
}

}  // namespace pdlb::init
