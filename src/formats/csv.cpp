#include "formats/csv.hpp"

#include <csv.h>
#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <span>

#include "base/files.hpp"
#include "formats/text_table.hpp"
#include "formats/value.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

constexpr std::uint64_t max_csv_bytes = std::uint64_t{1} << 30U;
constexpr std::size_t max_rows_above_header = 64;
/// The separator is judged from this much.
constexpr std::size_t judged_bytes = 1U << 16U;

bool needs_apostrophe(std::string_view text) {
    return text.find_first_of("=+-@'\t\r") == 0 && !parse_number(text);
}

/// The rows that are not blank, without the empty cells at their ends.
struct SplitRows {
    std::vector<CsvRow> rows;
    CsvRow open{1};
    std::size_t line = 1;
    bool is_sound = true;  // False if the quotes of `open` are wrong, where the rows stop.

    SplitRows(std::string_view text, char separator) {
        csv_parser parser{};
        csv_init(&parser, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
        const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
        csv_set_delim(&parser, static_cast<unsigned char>(separator));
        // A line at a time, to know each row's.
        for (std::size_t start = 0, end = 0; start < text.size(); start = end, ++line) {
            end = std::min(text.find_first_of("\r\n", start), text.size() - 1) + 1;
            if (text.substr(end - 1).starts_with("\r\n")) ++end;
            if (csv_parse(&parser, &text[start], end - start, add_cell, end_row, this) != end - start) {
                is_sound = false;
                return;
            }
        }
        is_sound = csv_fini(&parser, add_cell, end_row, this) == 0;
    }

    static void add_cell(void* bytes, std::size_t size, void* self) noexcept {
        auto& split = *static_cast<SplitRows*>(self);
        std::string_view text(static_cast<const char*>(bytes), size);
        if (text.starts_with('\'') && needs_apostrophe(text.substr(1))) text.remove_prefix(1);
        split.open.cells.emplace_back(text);
    }

    static void end_row(int, void* self) noexcept {
        auto& split = *static_cast<SplitRows*>(self);
        Cells& cells = split.open.cells;
        while (!cells.empty() && cells.back().empty()) cells.pop_back();
        if (!cells.empty()) split.rows.push_back(std::move(split.open));
        split.open = {split.line + 1};
    }
};

bool has_number(const CsvRow& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
        return cell.find_first_of("0123456789") != std::string::npos && parse_table_number(cell);
    });
}

std::size_t filled_cells(const CsvRow& row) {
    return row.cells.size() - std::size_t(std::ranges::count(row.cells, ""));
}

/// The first of the fullest rows that hold no number, for a title fills fewer cells. Where one may fill as many, as a
/// comment or above a lone column, the header is the row just above the numbers.
std::optional<std::size_t> find_header(const std::vector<CsvRow>& rows) {
    std::optional<std::size_t> header;
    for (std::size_t index = 0; index < std::min(rows.size(), max_rows_above_header); ++index) {
        const std::size_t filled = filled_cells(rows[index]);
        if (has_number(rows[index])) {
            if (header && filled >= filled_cells(rows[*header]) && filled > 2) break;
            continue;
        }
        if (!header || filled > filled_cells(rows[*header])) {
            header = index;
        } else if (filled == filled_cells(rows[*header]) && (filled == 1 || rows[*header].cells[0].starts_with('#'))) {
            const auto above = std::span(rows).subspan(*header, index - *header);
            const bool tops_numbers = index + 1 < rows.size() && has_number(rows[index + 1]);
            if (tops_numbers && std::ranges::none_of(above, has_number)) header = index;
        }
    }
    return header;
}

/// The one under which most rows fit a header of several cells. In a lone column, a comma marks decimals.
char find_csv_separator(std::string_view text) {
    char best = ';';
    std::pair<std::size_t, std::size_t> best_fit;
    for (const char separator : {'\t', ';', ',', '|'}) {
        const std::vector<CsvRow> rows = SplitRows(text.substr(0, judged_bytes), separator).rows;
        const auto header = find_header(rows);
        if (!header || rows[*header].cells.size() < 2) continue;
        const std::size_t width = rows[*header].cells.size();
        const auto fits = [&](const CsvRow& row) { return row.cells.size() > 1 && row.cells.size() <= width; };
        const std::pair fit{std::size_t(std::ranges::count_if(std::span(rows).subspan(*header), fits)), width};
        if (fit > best_fit) std::tie(best, best_fit) = std::pair{separator, fit};
    }
    return best;
}

/// Whether the last row is labelled as a sum of those above it, and holds one.
bool ends_with_totals(const std::vector<CsvRow>& rows) {
    const auto is_label = [](const std::string& cell) {
        return std::ranges::any_of(std::array{"total", "totals", "total:", "grand total", "sum"},
                                   [&](const char* label) { return strcasecmp(cell.c_str(), label) == 0; });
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
    SplitRows split(text, find_csv_separator(text));
    if (!split.is_sound) {
        throw InputError(
            fmt::format("{}:{}: a quote is out of place or not closed: put the whole cell in "
                        "quotes, and double those inside it",
                        name, split.open.line));
    }
    const auto header = find_header(split.rows);
    if (!header) throw InputError(name + " has no header: put the columns' names in a row above them");

    CsvTable table{std::move(split.rows[*header])};
    const std::size_t width = table.header.cells.size();
    for (CsvRow& row : std::span(split.rows).subspan(*header + 1)) {
        const bool is_comment =
            row.cells[0].starts_with("# ") || (width > 1 && row.cells.size() == 1 && row.cells[0][0] == '#');
        if (is_comment || row.cells == table.header.cells) continue;
        if (row.cells.size() > width) {
            throw InputError(
                fmt::format("{}:{}: this row has {} cells, and the header on line {} has {}: name every "
                            "column, and put a cell that holds a separator in quotes",
                            name, row.line, row.cells.size(), table.header.line, width));
        }
        row.cells.resize(width);
        table.rows.push_back(std::move(row));
    }
    if (ends_with_totals(table.rows)) {
        throw InputError(
            fmt::format("{}:{}: this row adds up those above it: take it out or, if it is data, give it "
                        "another label",
                        name, table.rows.back().line));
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

}  // namespace pdlb::core
