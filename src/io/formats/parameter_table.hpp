#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/value.hpp"

namespace pdlb::io {

/// A table whose columns are parameters, and whose rows are cases.
struct ParameterTable {
    std::size_t header_line = 0;
    std::vector<std::string> names;  ///< The headings as names: "mass (kg)" is mass_kg.
    std::vector<Value> values;       ///< Row after row. An empty cell is empty text.

    std::size_t rows() const { return values.size() / names.size(); }
};

/// A cell is a number if it reads as one, unless its column is mostly text or has codes such as 007. Throws InputError,
/// with `name` and the line, for a table with no rows and for what is ambiguous.
ParameterTable parse_parameter_table(std::string_view text, const std::string& name);

}  // namespace pdlb::io
