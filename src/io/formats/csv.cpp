#include "io/formats/csv.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "io/formats/table_numbers.hpp"
#include "io/formats/value.hpp"
#include "pdlb/error.hpp"
#include "support/files.hpp"

namespace pdlb::io {
namespace {

constexpr std::uint64_t max_csv_bytes = std::uint64_t{1} << 30U;

bool needs_apostrophe(std::string_view text) {
    return text.find_first_of("=+-@'\t\r") == 0 && !parse_number(text);
}

/// Whether the last row is labelled as a sum of those above it, and holds one.
bool ends_with_totals(const std::vector<CsvRow>& rows) {
    const auto is_label = [](const std::string& cell) {
        return is_one_of(cell, {"total", "totals", "total:", "grand total", "sum"});
    };
    if (rows.size() < 3 || std::ranges::none_of(rows.back().cells, is_label)) return false;
    for (std::size_t column = 0; column < rows.back().cells.size(); ++column) {
        Number sum = 0;
        for (const CsvRow& row : std::span(rows).first(rows.size() - 1)) {
            sum += parse_table_number(row.cells[column]).value_or(0);
        }
        const Number total = parse_table_number(rows.back().cells[column]).value_or(0);
        if (std::fabs(total - sum) < 1e-3L * std::fabs(sum)) return true;
    }
    return false;
}

}  // namespace

CsvTable parse_csv_table(std::string_view text, const std::string& name) {
    std::vector<CsvRow> rows;
    for_each_row(text, find_separator(text, TableKind::named), TableKind::named, name, [&](CsvRow& row) {
        for (std::string& cell : row.cells) {
            if (cell.starts_with('\'') && needs_apostrophe(std::string_view(cell).substr(1))) cell.erase(0, 1);
        }
        if (!row.cells.empty()) rows.push_back(std::move(row));
    });
    const auto header = find_header(rows);
    if (!header) throw InputError(name + " has no header: put the columns' names in a row above them");

    CsvTable table{std::move(rows[*header])};
    const std::size_t width = table.header.cells.size();
    for (CsvRow& row : std::span(rows).subspan(*header + 1)) {
        const bool is_comment = (row.cells[0].starts_with("# ") && !(row.starts_with_quote && row.cells.size() > 1)) ||
                                (width > 1 && row.written == 1 && row.cells[0][0] == '#');
        const bool repeats_header = row.cells == table.header.cells;
        if (repeats_header && width == 1 && (table.rows.empty() || !parse_table_number(table.rows.back().cells[0]))) {
            fail_at_line(name, row.line,
                         "this row may be the header again, or a value: delete it, or give the column another name");
        }
        if (is_comment || repeats_header) continue;
        if (row.cells.size() > width) {
            fail_at_line(name, row.line,
                         fmt::format("this row has {} cells, and the header on line {} has {}: name every column, and "
                                     "put a cell that holds a separator in quotes",
                                     row.cells.size(), table.header.line, width));
        }
        row.cells.resize(width);
        table.rows.push_back(std::move(row));
    }
    if (ends_with_totals(table.rows)) {
        fail_at_line(name, table.rows.back().line,
                     "this row adds up those above it: take it out or, if it is data, give it another label");
    }
    return table;
}

CsvTable read_csv_table(const std::filesystem::path& path) {
    return parse_csv_table(read_text_file(path, max_csv_bytes), path.string());
}

std::string format_csv_row(const Cells& cells) {
    std::string line;
    for (const std::string& cell : cells) {
        if (&cell != cells.data()) line += ',';
        const std::string text = needs_apostrophe(cell) ? "'" + cell : cell;
        if (text.find_first_of(",;\" \t\r\n") == std::string::npos) {
            line += text;
            continue;
        }
        std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
        csv_write(quoted.data(), quoted.size(), text.data(), text.size());
        line += quoted;
    }
    return line + '\n';
}

}  // namespace pdlb::io
