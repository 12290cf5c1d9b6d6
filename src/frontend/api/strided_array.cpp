#include "frontend/api/strided_array.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "frontend/api/boundary.hpp"

namespace pdlb::api {
namespace {

using Axis = StridedArray::Axis;

/// Both sides of a block of this many items stay in the cache.
constexpr std::size_t block_items = 4096;

/// Copies items between an array and its packed copy. It halves the longest axis until a block is small (Frigo et al.,
/// Cache-oblivious algorithms, 1999), so a transpose reads each line of the cache once.
template <bool packs>
class ItemCopier {
public:
    ItemCopier(std::vector<Axis> axes, std::size_t item_bytes) : axes_(std::move(axes)), item_bytes_(item_bytes) {}

    void copy(std::byte* array, std::byte* packed, std::size_t items) {
        const auto longest = std::ranges::max_element(axes_ | std::views::reverse, {}, &Axis::extent);
        Axis& axis = *longest;
        if (items <= block_items) return copy_block(array, packed, axis, 0);
        const std::size_t whole = axis.extent;
        const std::size_t half = axis.extent = whole / 2;
        copy(array, packed, items / whole * half);
        axis.extent = whole - half;
        copy(array + std::ptrdiff_t(half) * axis.stride, packed + std::ptrdiff_t(half) * axis.packed_stride,
             items / whole * axis.extent);
        axis.extent = whole;
    }

private:
    void copy_block(std::byte* array, std::byte* packed, const Axis& inner, std::size_t depth) const {
        if (depth == axes_.size()) return copy_line(array, packed, inner);
        const Axis& axis = axes_[depth];
        for (std::ptrdiff_t at = 0; at < (&axis == &inner ? 1 : std::ptrdiff_t(axis.extent)); ++at)
            copy_block(array + at * axis.stride, packed + at * axis.packed_stride, inner, depth + 1);
    }

    void copy_line(std::byte* array, std::byte* packed, Axis line) const {
        const auto copy_items = [&](auto size) {
            for (std::ptrdiff_t at = 0; at < std::ptrdiff_t(line.extent); ++at) {
                std::byte* const item = array + at * line.stride;
                std::byte* const packed_item = packed + at * line.packed_stride;
                std::memcpy(packs ? packed_item : item, packs ? item : packed_item, size);
            }
        };
        switch (item_bytes_) {
            case 1:
                return copy_items(std::integral_constant<std::size_t, 1>());
            case 2:
                return copy_items(std::integral_constant<std::size_t, 2>());
            case 4:
                return copy_items(std::integral_constant<std::size_t, 4>());
            case 8:
                return copy_items(std::integral_constant<std::size_t, 8>());
            default:
                return copy_items(item_bytes_);
        }
    }

    std::vector<Axis> axes_;
    std::size_t item_bytes_;
};

class PackedSource final : public Source {
public:
    explicit PackedSource(StridedArray array) : array_(std::move(array)) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        std::copy_n(address() + offset, out.size(), out.data());
    }
    const std::byte* address() const override {
        std::call_once(once_, [&] {
            packed_ = std::make_unique_for_overwrite<std::byte[]>(array_.bytes());
            array_.gather(packed_.get());
        });
        return packed_.get();
    }

private:
    StridedArray array_;
    mutable std::once_flag once_;
    mutable std::unique_ptr<std::byte[]> packed_;
};

}  // namespace

// Only a job that takes it as `out` or `inout` writes to it.
StridedArray::StridedArray(const void* first, std::size_t bytes, const pdlb_strides& strides)
    : first_(need_array(static_cast<std::byte*>(const_cast<void*>(first)), bytes, "memory").data()), bytes_(bytes) {
    const std::span shape = need_array(strides.shape, strides.dimensions, "shape");
    const std::span steps = need_array(strides.strides, strides.dimensions, "strides");
    if (bytes == 0) return;
    item_bytes_ = bytes;
    for (std::size_t index = 0; index < shape.size(); ++index) {
        if (shape[index] == 0 || item_bytes_ % shape[index] != 0)
            throw InputError("a strided array's elements must divide evenly among the items of its shape");
        item_bytes_ /= shape[index];
        if (shape[index] > 1) axes_.push_back({shape[index], steps[index], std::ptrdiff_t(item_bytes_)});
    }
    for (; !axes_.empty() && axes_.back().stride == axes_.back().packed_stride; axes_.pop_back())
        item_bytes_ *= axes_.back().extent;
    if (axes_.empty()) axes_.push_back({1, std::ptrdiff_t(bytes), std::ptrdiff_t(bytes)});
}

AddressRange StridedArray::hull() const {
    AddressRange range = range_of({first_, item_bytes_});
    for (const Axis& axis : axes_)
        (axis.stride < 0 ? range.begin : range.end) += (axis.extent - 1) * std::uint64_t(axis.stride);
    return range;
}

bool StridedArray::repeats_items() const {
    return std::ranges::any_of(axes_,
                               [&](const Axis& axis) { return std::size_t(std::abs(axis.stride)) < item_bytes_; });
}

void StridedArray::gather(std::byte* packed) const {
    if (bytes_ > 0) ItemCopier<true>(axes_, item_bytes_).copy(first_, packed, bytes_ / item_bytes_);
}

void StridedArray::scatter(const std::byte* packed) const {
    if (bytes_ > 0)
        ItemCopier<false>(axes_, item_bytes_).copy(first_, const_cast<std::byte*>(packed), bytes_ / item_bytes_);
}

std::shared_ptr<const Source> packed_source(StridedArray array) {
    return std::make_shared<PackedSource>(std::move(array));
}

PackedArrays::Copy& PackedArrays::add(StridedArray array) {
    for (const auto& copy : copies_) {
        if (copy->array == array) return *copy;
    }
    auto packed = std::make_unique_for_overwrite<std::byte[]>(array.bytes());
    return *copies_.emplace_back(std::make_unique<Copy>(Copy{std::move(array), std::move(packed)}));
}

PackedArrays::Copy* PackedArrays::find(const void* packed) {
    for (const auto& copy : copies_) {
        if (copy->packed.get() == packed) return copy.get();
    }
    return nullptr;
}

void PackedArrays::gather() {
    const std::lock_guard lock(mutex_);
    if (is_closed_) return;
    for (const auto& copy : copies_) copy->array.gather(copy->packed.get());
}

void PackedArrays::close(bool is_done) {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    for (const auto& copy : copies_) {
        if (is_done && copy->is_written) copy->array.scatter(copy->packed.get());
    }
}

}  // namespace pdlb::api
