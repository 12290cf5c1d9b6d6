#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The dialect of a text table: its separator, its quotes and its rows. Every reader of tables starts here.

namespace pdlb::io {

using Cells = std::vector<std::string>;

struct CsvRow {
    std::size_t line = 0;     ///< Where it starts.
    Cells cells;              ///< Up to the last that is filled.
    std::size_t written = 0;  ///< How many cells the file has, with the empty ones at the end. Zero for a blank line.
    bool is_indented = false;
    bool starts_with_quote = false;
};

enum class TableKind {
    named,    ///< It has a header, and its cells may hold any text.
    numbers,  ///< It needs no header, spaces may separate its cells, and # starts a comment.
};

/// A tab, a semicolon, a bar, a comma or a space, judged from the start of the text.
char find_separator(std::string_view text, TableKind kind);

/// Calls `visit` with each row, blank ones too. Throws InputError, with `name` and the line, for wrong quotes.
void for_each_row(std::string_view text, char separator, TableKind kind, const std::string& name,
                  const std::function<void(CsvRow&)>& visit);

/// The position of the row that names the columns, among rows that are not blank.
std::optional<std::size_t> find_header(std::span<const CsvRow> rows);

}  // namespace pdlb::io
