#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pdlb::core {

using CsvRow = std::vector<std::string>;

/// Throws Error for a file that cannot be read or is not CSV.
std::vector<CsvRow> read_csv_rows(const std::filesystem::path& path);
/// One line, with its ending. Text that a spreadsheet would take for a formula gets an apostrophe, which reading drops.
std::string format_csv_row(const CsvRow& row);

}  // namespace pdlb::core
