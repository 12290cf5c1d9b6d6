#include "kernel/analysis/bounds_prover.hpp"

#include <algorithm>
#include <cstring>

#include "job/arguments.hpp"
#include "kernel/analysis/range_solver.hpp"

namespace pdlb::kernel {
namespace {

/// Where proofs do not grow, trying would double their cost. So the launches that they cover pay for the tries.
constexpr unsigned price_of_growth = 32;
constexpr unsigned credit_for_covered_launch = 8;
constexpr unsigned most_credit = 32 * price_of_growth;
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

bool comes_from_argument(RangeOp op) {
    return op <= RangeOp::image_height;
}

Range input_of_extents(RangeOp op, std::size_t dimension, const LaunchToProve& it) {
    const auto size_in = [&](const Extent& extent, std::size_t otherwise) {
        return dimension < extent.dimensions ? extent.sizes.at(dimension) : otherwise;
    };
    if (op == RangeOp::global_offset) return of_size(size_in(it.launch.offset, 0));
    const std::size_t global = size_in(it.launch.global, 1);
    const std::size_t local = size_in(it.local, 1);
    if (op == RangeOp::global_size) return of_size(global);
    if (it.local.dimensions == 0 || local == 0 || global % local != 0) return join(Range::exactly(1), of_size(global));
    return of_size(op == RangeOp::local_size ? local : global / local);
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
      ranges_(model.nodes.size()),
      credit_(most_credit) {
    for (RangeId id = 0; id < model.nodes.size(); ++id) {
        const RangeNode& node = model.nodes[id];
        if (!comes_from_launch(node.op)) continue;
        const auto offset = std::size_t(model.nodes[node.operands[0]].number);
        const Input input{id, node.op, node.width, std::size_t(node.number), offset};
        inputs_.insert(
            comes_from_argument(node.op) ? inputs_.begin() + std::ptrdiff_t(argument_inputs_++) : inputs_.end(), input);
    }
    given_.resize(inputs_.size());
}

void BoundsProver::read_inputs(const LaunchToProve& launch) {
    auto given = given_.begin();
    for (const Input& input : std::span(inputs_).first(argument_inputs_)) {
        *given++ = input.op == RangeOp::bytes_of ? of_size(launch.bytes_at(input.number))
                   : input.op == RangeOp::argument
                       ? argument_of(launch, input.number, input.offset, input.width)
                       : extent_of_image(launch, input.number, input.op == RangeOp::image_width);
    }
    const std::array extents{launch.launch.global, launch.local, launch.launch.offset};
    if (extents_ == extents) return;
    extents_ = extents;
    for (const Input& input : std::span(inputs_).subspan(argument_inputs_))
        *given++ = input_of_extents(input.op, input.number, launch);
}

std::span<const SiteId> BoundsProver::unproven_sites(const LaunchToProve& launch) {
    read_inputs(launch);
    const auto covers = [](const Input& input, Range given) {
        return input.covered.low <= given.low && given.high <= input.covered.high;
    };
    const bool is_covered = has_answer_ && std::ranges::equal(inputs_, given_, covers);
    credit_ = std::min(credit_ + (is_covered ? credit_for_covered_launch : 1), most_credit);
    if (!is_covered && !grow_proof()) prove_given();
    return unproven_;
}

void BoundsProver::prove_given() {
    for (std::size_t index = 0; index < inputs_.size(); ++index) inputs_[index].covered = given_[index];
    has_answer_ = true;
    if (proven_.empty() && ++proofs_ < proofs_before_remembering) return prove();
    proven_.resize(remembered_proofs);
    static_assert(std::has_unique_object_representations_v<Range>);
    const Digest inputs = digest_of({reinterpret_cast<const char*>(given_.data()), given_.size() * sizeof(Range)});
    Digest& slot = proven_[inputs.low % remembered_proofs];
    if (slot == inputs) return unproven_.clear();
    prove();
    if (unproven_.empty()) slot = inputs;
}

/// Tries to extend the last proof to the given launch, and as far again beyond it. False if the proof is lost.
bool BoundsProver::grow_proof() {
    if (!has_answer_ || !unproven_.empty() || credit_ < price_of_growth) return false;
    credit_ -= price_of_growth;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        Range& range = inputs_[index].covered;
        const Range both = join(range, given_[index]);
        const unsigned width = inputs_[index].width;
        const Range length = apply({RangeOp::subtract, std::uint8_t(width)}, both, both, {});
        const Range beyond = apply({RangeOp::add, std::uint8_t(width)}, both, length, {});
        // A size must not pass zero, nor should an index.
        const std::int64_t lowest =
            both.low >= 0 ? std::max<std::int64_t>(beyond.low, both.low > 0 ? 1 : 0) : beyond.low;
        range = {both.low < range.low ? lowest : range.low, both.high > range.high ? beyond.high : range.high};
    }
    prove();
    return unproven_.empty();
}

void BoundsProver::prove() {
    std::fill(ranges_.begin() + first_loop_, ranges_.end(), Range{});
    for (const Input& input : inputs_) ranges_[input.id] = input.covered;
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
