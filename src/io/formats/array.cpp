#include "io/formats/array.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

/// Leaves room to multiply by the widest type.
constexpr std::size_t max_elements = std::size_t{1} << 56U;

Shape without_ones(Shape shape) {
    std::erase(shape, 1);
    return shape;
}

Shape group_into_vectors(Shape shape, DataType type, const std::string& what) {
    if (type.width == 1) return shape;
    if (shape.size() > 1 && shape.back() == type.width) {
        shape.pop_back();
    } else if (shape.size() == 1 && shape[0] % type.width == 0) {
        shape[0] /= type.width;
    } else {
        throw InputError(fmt::format("{} has shape {}, which cannot be read as {}: its last extent must be {}", what,
                                     format_shape(shape), type.name(), type.width));
    }
    return shape;
}

}  // namespace

std::string format_shape(const Shape& shape) {
    return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::size_t count_elements(const Shape& shape) {
    std::size_t count = 1;
    for (const std::size_t extent : shape) {
        if (__builtin_mul_overflow(count, extent, &count) || count > max_elements) {
            throw InputError(fmt::format("shape {} has more elements than any device can hold", format_shape(shape)));
        }
    }
    return count;
}

bool shapes_agree(const Shape& one, const Shape& other) {
    if (count_elements(one) != count_elements(other)) return false;
    return one.size() <= 1 || other.size() <= 1 || without_ones(one) == without_ones(other);
}

Shape ArrayLayout::scalar_shape() const {
    Shape extents = shape;
    if (type.width > 1) extents.push_back(type.width);
    return extents;
}

ArrayLayout fit_layout(Scalar scalar, const Shape& found, const ArrayHints& hints, const std::string& what) {
    DataType type = hints.type.value_or(DataType{scalar});
    if (hints.follows_depth && scalar == Scalar::u16) type.scalar = scalar;
    if (type.scalar != scalar) {
        throw InputError(
            fmt::format("{0} holds {1}, but the buffer's type is {2}, and nothing is converted: store it "
                        "as {3}, or use {1} in the buffer and the kernel",
                        what, DataType{scalar}.name(), type.name(), DataType{type.scalar}.name()));
    }
    if (!hints.shape) return {type, group_into_vectors(found, type, what)};

    ArrayLayout layout{type, *hints.shape};
    if (shapes_agree(layout.scalar_shape(), found)) return layout;
    if (type.width > 1 && shapes_agree(layout.shape, group_into_vectors(found, type, what))) return layout;
    throw InputError(
        fmt::format("{} has shape {}, but the buffer is {} of shape {}: change the shape, or the "
                    "parameters that give it",
                    what, format_shape(found), type.name(), format_shape(layout.shape)));
}

void reverse_bytes(std::size_t unit, std::span<std::byte> data) {
    for (std::size_t at = 0; at < data.size(); at += unit) std::ranges::reverse(data.subspan(at, unit));
}

void pad_vectors(const ArrayLayout& layout, std::span<std::byte> memory) {
    if (layout.type.width != 3) return;
    const std::size_t unit = size_of(layout.type.scalar);
    for (std::size_t index = layout.size(); index-- > 0;) {
        std::byte* vector = memory.data() + index * 4 * unit;
        std::memmove(vector, memory.data() + index * 3 * unit, 3 * unit);
        std::memset(vector + 3 * unit, 0, unit);
    }
}

void visit_packed(const ArrayLayout& layout, std::span<const std::byte> memory,
                  const std::function<void(std::span<const std::byte>)>& visit) {
    if (layout.type.width != 3) return visit(memory);
    constexpr std::size_t block_vectors = 65536;
    const std::size_t unit = size_of(layout.type.scalar);
    std::vector<std::byte> block;
    for (std::size_t first = 0; first < layout.size(); first += block_vectors) {
        const std::size_t count = std::min(block_vectors, layout.size() - first);
        block.resize(count * 3 * unit);
        for (std::size_t index = 0; index < count; ++index)
            std::memcpy(&block[index * 3 * unit], &memory[(first + index) * 4 * unit], 3 * unit);
        visit(block);
    }
}

}  // namespace pdlb::io
