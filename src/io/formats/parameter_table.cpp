#include "io/formats/parameter_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "io/formats/csv.hpp"
#include "io/formats/table_numbers.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

std::string name_of_heading(std::string_view heading) {
    std::string name;
    bool has_gap = false;
    for (const unsigned char letter : heading) {
        const bool kept = std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
        if (kept && (name.empty() ? std::isdigit(letter) != 0 : has_gap)) name += '_';
        if (kept) name += char(letter);
        has_gap = !kept;
    }
    return name;
}

/// Digits that would not be written the same way again as a number.
bool is_code(const std::string& cell) {
    if (cell.size() < 2 || cell.find_first_not_of("0123456789") != std::string::npos) return false;
    return cell[0] == '0' || cell.size() > 20;
}

bool holds_numbers(const CsvTable& table, std::size_t column) {
    std::ptrdiff_t lead = 0;
    for (const CsvRow& row : table.rows) {
        const std::string& cell = row.cells[column];
        if (is_code(cell)) return false;
        if (!cell.empty()) lead += parse_table_number(cell) ? 1 : -1;
    }
    return lead >= 0;
}

/// Those with a heading. A first column with none is the index that pandas and R write.
std::vector<std::size_t> named_columns(const CsvTable& table, const std::string& name,
                                       std::vector<std::string>& names) {
    std::vector<std::size_t> columns;
    std::set<std::string> taken;
    for (std::size_t column = 0; column < table.header.cells.size(); ++column) {
        std::string heading = name_of_heading(table.header.cells[column]);
        const auto is_filled = [&](const CsvRow& row) { return !row.cells[column].empty(); };
        if (heading.empty() && (column == 0 || std::ranges::none_of(table.rows, is_filled))) continue;
        if (heading.empty() || !taken.insert(heading).second) {
            fail_at_line(name, table.header.line,
                         fmt::format("column {} {}: give it a name of its own", column + 1,
                                     heading.empty() ? "has no name" : "is a second '" + heading + "'"));
        }
        columns.push_back(column);
        names.push_back(std::move(heading));
    }
    return columns;
}

}  // namespace

ParameterTable parse_parameter_table(std::string_view text, const std::string& name) {
    CsvTable cells = parse_csv_table(text, name);
    ParameterTable table{cells.header.line};
    const std::vector<std::size_t> columns = named_columns(cells, name, table.names);
    if (columns.empty() || cells.rows.empty()) {
        throw InputError(fmt::format("{} needs a header of names, and below it a row for each job", name));
    }
    table.values.resize(cells.rows.size() * columns.size());
    TableNumbers numbers(name);
    for (std::size_t position = 0; position < columns.size(); ++position) {
        const bool numeric = holds_numbers(cells, columns[position]);
        for (std::size_t row = 0; row < cells.rows.size(); ++row) {
            std::string& cell = cells.rows[row].cells[columns[position]];
            Value& value = table.values[row * columns.size() + position];
            if (numeric && parse_table_number(cell)) {
                const Number number = numbers.read(cells.rows[row].line, cell);
                std::string typed = with_plain_signs(std::move(cell));
                value = typed == format_number(number) ? Value(number) : SpelledNumber{number, std::move(typed)};
            } else {
                value = std::move(cell);
            }
        }
    }
    numbers.finish();
    return table;
}

}  // namespace pdlb::io
