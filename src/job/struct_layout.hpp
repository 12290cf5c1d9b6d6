#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "job/signature.hpp"

namespace pdlb::inline job {

/// A struct as the caller has it in memory. Jobs refer to layouts by plain pointers, so a layout is never freed.
struct StructLayout {
    /// Numbers of one type, side by side.
    struct Member {
        std::string name;
        std::size_t offset = 0;
        std::optional<Scalar> scalar;  ///< None for raw bytes, which may hold anything.
        std::size_t count = 1;

        std::size_t end() const { return offset + count * (scalar ? size_of(*scalar) : 1); }
        auto operator<=>(const Member&) const = default;
    };

    std::size_t size = 0;
    std::vector<Member> members;  ///< In order of offset. Empty if only the size is known.

    auto operator<=>(const StructLayout&) const = default;
};

/// Throws InputError, with both layouts, if the kernel would misread such structs as the parameter's type.
void check_layout(const StructLayout& given, const Parameter& parameter);
/// Likewise for plain numbers that are given for a pointer to a struct.
void check_numbers_as_struct(Scalar given, const Parameter& parameter);
/// Likewise for `size` bytes of unknown layout.
void check_bytes_as_struct(std::size_t size, const Parameter& parameter);

}  // namespace pdlb::inline job
