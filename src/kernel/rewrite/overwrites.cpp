#include "kernel/rewrite/overwrites.hpp"

#include <algorithm>
#include <cstdint>

#include "job/arguments.hpp"

namespace pdlb::kernel {
namespace {

/// Below this, an index means the same in every integer type of 32 bits or more, so the proof may ignore casts.
constexpr std::size_t index_limit = std::size_t{1} << 31U;

std::size_t value_in(const Launch& launch, const KernelSignature& kernel, const LaunchValue& value) {
    if (value.kind == LaunchValue::Kind::constant) return value.number;
    if (value.kind == LaunchValue::Kind::global_size)
        return value.number < launch.global.dimensions ? launch.global.sizes.at(value.number) : 1;
    const auto* number = std::get_if<NumberArgument>(&launch.arguments.at(value.number));
    if (number == nullptr) return index_limit;
    const EncodedValue encoded = encode_argument(*number, kernel.parameters.at(value.number));
    const Scalar bits = encoded.size == sizeof(std::uint32_t) ? Scalar::u32 : Scalar::u64;
    return std::size_t(decode_scalar(bits, encoded.bytes.data()));
}

/// How many elements from the start are all stored.
std::size_t stored_elements(const Launch& launch, const KernelSignature& kernel, const DenseStore& store) {
    std::array<std::size_t, 3> sizes{1, 1, 1};
    for (std::size_t axis = 0; axis < launch.global.dimensions; ++axis) {
        if (axis < launch.offset.dimensions && launch.offset.sizes.at(axis) != 0) return 0;
        sizes.at(axis) = launch.global.sizes.at(axis);
    }
    if (launch.global.count() >= double(index_limit)) return 0;
    for (const auto& [axis, bound] : store.bounds) {
        const std::size_t limit = value_in(launch, kernel, bound);
        if (limit == 0 || limit >= index_limit) return 0;
        sizes.at(axis) = std::min(sizes.at(axis), limit);
    }
    const std::size_t row = value_in(launch, kernel, store.row);
    return row > sizes[0] ? sizes[0] : (sizes[1] - 1) * row + sizes[0];
}

}  // namespace

bool launch_overwrites(const Launch& launch, const KernelSignature& kernel, const JobSpec& job, BufferIndex buffer) {
    const Parameter* only = nullptr;
    for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
        const auto* argument = std::get_if<BufferArgument>(&launch.arguments[position]);
        if (argument == nullptr || argument->buffer != buffer) continue;
        if (only != nullptr) return false;
        only = &kernel.parameters.at(position);
    }
    return only != nullptr && only->dense_store &&
           stored_elements(launch, kernel, *only->dense_store) * only->size >= job.buffers[buffer].bytes;
}

}  // namespace pdlb::kernel
