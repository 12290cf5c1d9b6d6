#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/array.hpp"
#include "io/formats/table_rows.hpp"

namespace pdlb::io {

struct NumberTable {
    Shape shape;  ///< [rows, columns], or one extent if there is only one of either.
    std::vector<std::byte> scalars;
};

/// Reads numbers between commas, semicolons, tabs, bars or spaces. Titles and headers above them, blank rows, #
/// comments and an index column with no heading are passed over. Throws InputError, which names `name` and the line,
/// for all else. It also throws for an ambiguous table, unless the plain reading gives `expected_scalars`.
NumberTable parse_number_table(std::string_view text, Scalar scalar, const std::string& name,
                               std::optional<std::size_t> expected_scalars = std::nullopt);

/// Whether the first of these two rows may be a header of numbers: years, or the column numbers that pandas writes.
bool may_be_column_numbers(const Cells& first, const Cells& second, bool is_txt);

}  // namespace pdlb::io
