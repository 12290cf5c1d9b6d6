#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/table_rows.hpp"

// Tables with a header, whose cells may hold any text.

namespace pdlb::io {

struct CsvTable {
    CsvRow header;
    std::vector<CsvRow> rows;  ///< Each has as many cells as the header.
};

/// Reads a table as people and spreadsheets save it: cells between commas, semicolons, tabs or bars, with titles above
/// the header, blank rows, # comments and a repeated header left out. Throws InputError, with `name` and the line.
CsvTable parse_csv_table(std::string_view text, const std::string& name);
CsvTable read_csv_table(const std::filesystem::path& path);

/// One line, with its ending. Text that a spreadsheet would take for a formula gets an apostrophe, which reading drops.
std::string format_csv_row(const Cells& cells);

}  // namespace pdlb::io
