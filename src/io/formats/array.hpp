#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "job/data_type.hpp"

namespace pdlb::io {

/// Extents, slowest first. With none, there is one element.
using Shape = std::vector<std::size_t>;

constexpr std::size_t max_dimensions = 32;

/// "[3, 4]".
std::string format_shape(const Shape& shape);
/// Throws InputError if the product passes any machine's memory.
std::size_t count_elements(const Shape& shape);
/// Whether the shapes differ only by extents of one, or one is the other flattened.
bool shapes_agree(const Shape& one, const Shape& other);

/// An array as a kernel sees it.
struct ArrayLayout {
    DataType type;
    Shape shape;

    std::size_t size() const { return count_elements(shape); }
    std::size_t bytes() const { return size() * type.size(); }
    /// The shape as files have it, with a vector's components as a last extent.
    Shape scalar_shape() const;
    /// Where the scalar at `position` of `scalar_shape`, flattened, is in memory. Vectors of three are padded.
    std::size_t offset_of(std::size_t position) const {
        return (type.width == 3 ? position / 3 * 4 + position % 3 : position) * size_of(type.scalar);
    }
    bool operator==(const ArrayLayout&) const = default;
};

struct NamedArray {
    std::string name;
    ArrayLayout layout;
    std::vector<std::byte> bytes;
};

/// What the user specified for an array. The rest is taken from its data.
struct ArrayHints {
    std::optional<DataType> type;
    std::optional<Shape> shape;
    bool follows_depth = false;  ///< `type` is of uchar, and becomes ushort for data of 16 bits.
};

/// The layout that `hints` give to scalars of shape `found`. Throws InputError, about `what`, if it would convert them.
ArrayLayout fit_layout(Scalar scalar, const Shape& found, const ArrayHints& hints, const std::string& what);

/// Changes the byte order of scalars that have `unit` bytes each.
void reverse_bytes(std::size_t unit, std::span<std::byte> data);
/// Spreads scalars that lie packed at the start of `memory` to where `layout` has them.
void pad_vectors(const ArrayLayout& layout, std::span<std::byte> memory);
/// Gives `visit` the scalars in `memory` with no padding, in one or more blocks.
void visit_packed(const ArrayLayout& layout, std::span<const std::byte> memory,
                  const std::function<void(std::span<const std::byte>)>& visit);

}  // namespace pdlb::io
