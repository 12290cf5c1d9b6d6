#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "formats/array.hpp"

namespace pdlb::core {

struct NumberTable {
    Shape shape;  ///< [rows, columns], or one extent if there is only one of either.
    std::vector<std::byte> scalars;
};

/// Reads numbers between commas, semicolons, tabs or spaces. Titles and headers above them, blank rows and # comments
/// are passed over. Throws InputError, which names `name` and the line, for all else and for what is ambiguous.
NumberTable parse_number_table(std::string_view text, Scalar scalar, const std::string& name);

}  // namespace pdlb::core
