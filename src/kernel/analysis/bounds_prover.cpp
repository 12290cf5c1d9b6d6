#include "kernel/analysis/bounds_prover.hpp"

#include <algorithm>
#include <cstring>

#include "job/arguments.hpp"
#include "kernel/analysis/range_solver.hpp"

namespace pdlb::kernel {
namespace {

/// Where proofs do not grow, trying would double their cost.
constexpr unsigned launches_between_tries = 8;
constexpr std::size_t remembered_proofs = 4096;
constexpr std::size_t proofs_before_remembering = 32;

Range of_size(std::size_t size) {
    return size <= INT64_MAX ? Range::exactly(std::int64_t(size)) : Range::of_width(64);
}

Range integer_in(std::span<const std::byte> value, std::size_t offset, unsigned width) {
    const std::size_t bytes = width / 8;
    if (width % 8 != 0 || offset > value.size() || bytes > value.size() - offset) return Range::of_width(width);
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value[offset], bytes);
    return Range::exactly(std::int64_t(bits << (64 - width)) >> (64 - width));
}

Range argument_of(const LaunchToProve& it, std::size_t position, std::size_t offset, unsigned width) {
    const Argument& argument = it.launch.arguments.at(position);
    if (const auto* value = std::get_if<BytesArgument>(&argument)) return integer_in(value->bytes, offset, width);
    const auto* number = std::get_if<NumberArgument>(&argument);
    if (number == nullptr) return Range::of_width(width);
    const std::optional<std::int32_t> count = count_in(*number, it.signature.parameters[position]);
    if (count && offset == 0 && width == 32) return Range::exactly(*count);
    const EncodedValue encoded = encode_argument(*number, it.signature.parameters[position]);
    return integer_in(std::span(encoded.bytes).first(encoded.size), offset, width);
}

Range extent_of_image(const LaunchToProve& it, std::size_t position, bool is_width) {
    const auto* argument = std::get_if<BufferArgument>(&it.launch.arguments.at(position));
    const std::optional<ImageLayout> image =
        argument != nullptr ? it.job.buffers[argument->buffer].image : std::nullopt;
    return image ? of_size(is_width ? image->width : image->height) : Range::of_width(32);
}

Range input_of(const RangeNode& node, std::size_t offset, const LaunchToProve& it) {
    const auto number = std::size_t(node.number);
    const auto size_in = [&](const Extent& extent, std::size_t otherwise) {
        return number < extent.dimensions ? extent.sizes.at(number) : otherwise;
    };
    switch (node.op) {
        case RangeOp::argument:
            return argument_of(it, number, offset, node.width);
        case RangeOp::bytes_of:
            return of_size(it.bytes_at(number));
        case RangeOp::image_width:
        case RangeOp::image_height:
            return extent_of_image(it, number, node.op == RangeOp::image_width);
        case RangeOp::global_offset:
            return of_size(size_in(it.launch.offset, 0));
        default:
            break;
    }
    const std::size_t global = size_in(it.launch.global, 1);
    const std::size_t local = size_in(it.local, 1);
    if (node.op == RangeOp::global_size) return of_size(global);
    if (it.local.dimensions == 0 || local == 0 || global % local != 0) return join(Range::exactly(1), of_size(global));
    return of_size(node.op == RangeOp::local_size ? local : global / local);
}

}  // namespace

std::size_t LaunchToProve::bytes_at(std::size_t position) const {
    const Argument& argument = launch.arguments.at(position);
    if (const auto* buffer = std::get_if<BufferArgument>(&argument)) return job.buffers[buffer->buffer].bytes;
    const auto* memory = std::get_if<LocalArgument>(&argument);
    return memory != nullptr ? memory->bytes : 0;
}

BoundsProver::BoundsProver(const BoundsModel& model)
    : model_(model),
      first_loop_(RangeId(std::ranges::find(model.nodes, RangeOp::loop, &RangeNode::op) - model.nodes.begin())),
      ranges_(model.nodes.size()) {
    for (RangeId id = 0; id < model.nodes.size(); ++id) {
        if (comes_from_launch(model.nodes[id].op)) inputs_.push_back(id);
    }
}

std::span<const SiteId> BoundsProver::unproven_sites(const LaunchToProve& launch) {
    bool is_covered = has_answer_;
    given_.clear();
    for (const RangeId id : inputs_) {
        const RangeNode& node = model_.nodes[id];
        given_.push_back(input_of(node, std::size_t(model_.nodes[node.operands[0]].number), launch));
        is_covered = is_covered && join(ranges_[id], given_.back()) == ranges_[id];
    }
    if (is_covered) return unproven_;
    static_assert(std::has_unique_object_representations_v<Range>);
    const Digest inputs = digest_of({reinterpret_cast<const char*>(given_.data()), given_.size() * sizeof(Range)});
    const std::size_t slot = inputs.low % remembered_proofs;
    if (!proven_.empty() && proven_[slot] == inputs) return {};
    if (!grow_proof()) {
        for (std::size_t index = 0; index < inputs_.size(); ++index) ranges_[inputs_[index]] = given_[index];
        prove();
        has_answer_ = true;
    }
    if (++proofs_ == proofs_before_remembering) proven_.resize(remembered_proofs);
    if (!proven_.empty() && unproven_.empty()) proven_[slot] = inputs;
    return unproven_;
}

/// Tries to extend the last proof to the given launch, and as far again beyond it. False if the proof is lost.
bool BoundsProver::grow_proof() {
    if (!has_answer_ || !unproven_.empty()) return false;
    if (pause_ > 0) {
        --pause_;
        return false;
    }
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        Range& range = ranges_[inputs_[index]];
        const Range both = join(range, given_[index]);
        const unsigned width = model_.nodes[inputs_[index]].width;
        const Range length = apply({RangeOp::subtract, std::uint8_t(width)}, both, both, {});
        const Range beyond = apply({RangeOp::add, std::uint8_t(width)}, both, length, {});
        // A size must not pass zero, nor should an index.
        const std::int64_t lowest =
            both.low >= 0 ? std::max<std::int64_t>(beyond.low, both.low > 0 ? 1 : 0) : beyond.low;
        range = {both.low < range.low ? lowest : range.low, both.high > range.high ? beyond.high : range.high};
    }
    prove();
    if (!unproven_.empty() && growths_ == 0) pause_ = launches_between_tries;
    growths_ = unproven_.empty() ? growths_ + 1 : 0;
    return unproven_.empty();
}

void BoundsProver::prove() {
    for (RangeId id = first_loop_; id < ranges_.size(); ++id) {
        if (!comes_from_launch(model_.nodes[id].op)) ranges_[id] = {};
    }
    evaluate(0, true);
    int passes = 0;
    while (passes < max_widening_passes && evaluate(first_loop_, true)) ++passes;
    if (passes == max_widening_passes) {
        unproven_.clear();
        for (const BoundedAccess& access : model_.accesses) unproven_.push_back(access.site);
        return;
    }
    find_unproven();
    for (passes = 0; passes < narrowing_passes && !unproven_.empty() && evaluate(first_loop_, false); ++passes)
        find_unproven();
}

bool BoundsProver::evaluate(RangeId first, bool widens) {
    return update_ranges(model_.nodes, ranges_, first, widens);
}

void BoundsProver::find_unproven() {
    unproven_.clear();
    for (const BoundedAccess& access : model_.accesses) {
        const Range offset = ranges_[access.offset];
        const Range bytes = ranges_[access.bytes];
        const Range size = ranges_[access.size];
        if (ranges_[access.reached].is_empty() || offset.is_empty() || bytes.is_empty()) continue;
        if (offset.low >= 0 && bytes.low >= 0 && size.low >= bytes.high && offset.high <= size.low - bytes.high)
            continue;
        if (unproven_.empty() || unproven_.back() != access.site) unproven_.push_back(access.site);
    }
}

}  // namespace pdlb::kernel
