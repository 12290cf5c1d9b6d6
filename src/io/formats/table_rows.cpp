#include "io/formats/table_rows.hpp"

#include <csv.h>

#include <algorithm>
#include <cctype>
#include <tuple>

#include "io/formats/table_numbers.hpp"

namespace pdlb::io {
namespace {

constexpr std::size_t max_rows_above_header = 64;
/// The separator is judged from the lines that start within this much.
constexpr std::size_t judged_bytes = 1U << 16U;

std::string_view trim_blanks(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Takes the first line off `text`, and returns it and its ending. Python on Windows can end lines with \r\r\n.
std::pair<std::string_view, std::string_view> take_line(std::string_view& text) {
    const auto is_end = [](char letter) { return letter == '\r' || letter == '\n'; };
    const std::string_view line(text.begin(), std::ranges::find_if(text, is_end));
    text.remove_prefix(line.size());
    const std::string_view ending = text.substr(0, text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : 1);
    text.remove_prefix(ending.size());
    return {line, ending};
}

/// Whether text that starts with # is a spreadsheet's error, in any language, and no comment: #SPILL!, #NAME?, #N/A.
/// A number that is too wide for its column is saved as ####.
bool starts_with_error_cell(std::string_view text) {
    const std::string_view cell = text.substr(0, text.find_first_of(",;|\t "));
    const std::string_view rest = text.substr(cell.size());
    if (cell.find_first_not_of('#') == std::string_view::npos) {
        return cell.size() > 2 && !rest.empty() && rest[0] != ' ';
    }
    const bool is_unmarked = is_one_of(std::string(cell), {"#NV", "#GETTING_DATA", "#PUUTTUU", "#YOK", "#HIÁNYZIK",
                                                           "#NENÍ_K_DISPOZICI", "#N/A", "#Error", "#Deleted"});
    const bool starts_sentence =
        rest.size() > 1 && rest[0] == ' ' && std::isalpha(static_cast<unsigned char>(rest[1])) != 0;
    const bool is_marked =
        std::isalpha(static_cast<unsigned char>(cell[1])) != 0 && (cell.ends_with('!') || cell.ends_with('?'));
    if (!starts_sentence && (is_marked || is_unmarked)) return true;
    const auto is_lower = [](unsigned char letter) { return std::islower(letter) != 0; };
    const auto first = static_cast<unsigned char>(cell[1]);
    if (std::ranges::any_of(cell, is_lower) || (std::isupper(first) == 0 && first < 0x80)) return false;
    return cell.find_first_of("!?/") != std::string_view::npos;
}

/// A comment is a whole line, or follows numbers after a blank. None for a whole line.
std::optional<std::string_view> without_comment(std::string_view line) {
    const std::size_t mark = line.find('#');
    if (mark == std::string_view::npos || starts_with_error_cell(line.substr(mark))) return line;
    const std::string_view before = trim_blanks(line.substr(0, mark));
    if (before.empty()) return std::nullopt;
    const bool follows_number =
        parse_table_number(std::string(before.substr(0, before.find_first_of(",;|\t ")))).has_value();
    return follows_number && std::isblank(static_cast<unsigned char>(line[mark - 1])) != 0 ? line.substr(0, mark)
                                                                                           : line;
}

/// Whether a line that starts with # has the form of the row above it, with only its first number spoiled. A blank or a
/// number after the # makes it a comment. Where no separator shows the cells, so does a word.
bool is_spoiled_row(std::string_view line, char separator, const CsvRow& above) {
    line = trim_blanks(line);
    if (line.size() < 2 || line[0] != '#' || line[1] == ' ' || line[1] == '\t' || above.cells.empty()) return false;
    Cells cells;
    for (std::size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
        end = std::min(line.find(separator, start), line.size());
        if (const auto cell = trim_blanks(line.substr(start, end - start)); !cell.empty()) cells.emplace_back(cell);
    }
    const auto is_value = [](const std::string& cell) { return cell.starts_with('#') || parse_table_number(cell); };
    if (cells.size() != above.cells.size() || !std::ranges::all_of(cells, is_value)) return false;
    const std::size_t text = cells[0].find_first_not_of('#');
    if (cells.size() > 1 && separator != ' ')
        return text == std::string::npos || !parse_table_number(cells[0].substr(text));
    return text == std::string::npos && cells[0].size() > 2 && parse_table_number(above.cells[0]);
}

class RowSplitter {
public:
    RowSplitter(char separator, TableKind kind) : separator_(separator), kind_(kind) {
        csv_init(&parser_, 0);
        csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    }
    RowSplitter(const RowSplitter&) = delete;
    RowSplitter& operator=(const RowSplitter&) = delete;
    ~RowSplitter() { csv_free(&parser_); }

    /// Returns the line of a row whose quotes are wrong, where the rows stop.
    std::optional<std::size_t> split(std::string_view text, const std::function<void(CsvRow&)>& visit) {
        for (std::size_t number = 1; !text.empty(); ++number) {
            auto [line, ending] = take_line(text);
            if (!is_open_) {
                const bool is_whole = kind_ == TableKind::named || is_spoiled_row(line, separator_, row_);
                const auto content = is_whole ? line : without_comment(line);
                if (!content) continue;
                line = *content;
                start_row(number, line);
            }
            if (is_open_ && !(feed(line) && feed(ending.empty() ? "\n" : ending))) return row_.line;
            if (!is_open_) visit(finish_row());
        }
        return is_open_ ? std::optional(row_.line) : std::nullopt;
    }

private:
    void start_row(std::size_t number, std::string_view line) {
        row_.line = number;
        row_.cells.clear();
        row_.is_indented = line.starts_with(' ');
        row_.starts_with_quote = line.starts_with('"');
        is_open_ = !trim_blanks(line).empty() || (separator_ == '\t' && line.find('\t') != std::string_view::npos);
        // A quote within a cell, as in 5" disk, is text, unless the row has cells in quotes too.
        bool has_quoted_cell = false;
        for (std::size_t at = line.find('"'); at != std::string_view::npos; at = line.find('"', at + 1)) {
            const std::size_t before = at == 0 ? std::string_view::npos : line.find_last_not_of(' ', at - 1);
            has_quoted_cell =
                before == std::string_view::npos || line[before] == separator_ || line[at - 1] == separator_;
            if (has_quoted_cell) break;
        }
        csv_set_opts(&parser_, has_quoted_cell ? CSV_STRICT : 0);
    }

    bool feed(std::string_view text) {
        if (separator_ == ' ' && text.find('\t') != std::string_view::npos) {
            std::ranges::replace(spaced_.assign(text), '\t', ' ');
            text = spaced_;
        }
        return csv_parse(&parser_, text.data(), text.size(), add_cell, end_row, this) == text.size();
    }

    CsvRow& finish_row() {
        Cells& cells = row_.cells;
        if (separator_ == ' ') std::erase(cells, "");
        row_.written = cells.size();
        while (!cells.empty() && cells.back().empty()) cells.pop_back();
        return row_;
    }

    static void add_cell(void* bytes, std::size_t size, void* self) noexcept {
        auto& splitter = *static_cast<RowSplitter*>(self);
        const std::string_view text(static_cast<const char*>(bytes), size);
        splitter.row_.cells.emplace_back(splitter.kind_ == TableKind::numbers ? trim_blanks(text) : text);
    }
    static void end_row(int, void* self) noexcept { static_cast<RowSplitter*>(self)->is_open_ = false; }

    char separator_;
    TableKind kind_;
    csv_parser parser_{};
    CsvRow row_;
    bool is_open_ = false;
    std::string spaced_;
};

bool has_digits_of_number(const std::string& cell) {
    return cell.find_first_of("0123456789") != std::string::npos && parse_table_number(cell);
}

bool has_number(const CsvRow& row) {
    return std::ranges::any_of(row.cells, has_digits_of_number);
}

/// Whether numbers or marks of missing ones show that it is no header of words.
bool has_value(const CsvRow& row) {
    const auto is_missing = [](const std::string& cell) {
        return cell == "NA" || cell == "NaN" || cell == "N/A" || cell == "n/a" || cell == "#N/A";
    };
    return has_number(row) ||
           (row.cells.size() > 1 && std::ranges::all_of(std::span(row.cells).subspan(1), is_missing));
}

/// The first cell counts even if it is empty, as it is above the index that pandas and R write.
std::size_t filled_cells(const CsvRow& row) {
    return row.cells.size() - std::size_t(std::count(row.cells.begin() + 1, row.cells.end(), ""));
}

/// Whether a row that fills as many cells as a later one is set apart from it, as a comment or by a blank line.
bool is_set_apart(std::span<const CsvRow> rows, std::size_t first, std::size_t later) {
    return rows[first].cells[0].starts_with('#') || rows[later].line - rows[first].line > later - first;
}

/// The first of the fullest rows that hold no number, for a title fills fewer cells. Where one may fill as many, as a
/// comment, or above a lone column with a blank line or several words, the header is the row just above the numbers.
std::optional<std::size_t> find_header_of_words(std::span<const CsvRow> rows) {
    std::optional<std::size_t> header;
    for (std::size_t index = 0; index < std::min(rows.size(), max_rows_above_header); ++index) {
        const std::size_t filled = filled_cells(rows[index]);
        if (has_value(rows[index])) {
            if (header && filled >= filled_cells(rows[*header]) && filled > 2) break;
            continue;
        }
        if (!header || filled > filled_cells(rows[*header])) {
            header = index;
        } else if (filled == filled_cells(rows[*header]) && (filled == 1 || rows[*header].cells[0].starts_with('#'))) {
            const auto above = rows.subspan(*header, index - *header);
            const bool tops_numbers = index + 1 < rows.size() && has_number(rows[index + 1]);
            const bool is_title =
                is_set_apart(rows, *header, index) || above[0].cells[0].find_first_of(" =") != std::string::npos;
            if (is_title && tops_numbers && std::ranges::none_of(above, has_number)) header = index;
        }
    }
    return header;
}

/// Whether the separator has cut the row into several cells that are numbers or empty.
bool is_split_into_numbers(const CsvRow& row, char separator) {
    return row.written > 1 && std::ranges::all_of(row.cells, [&](const std::string& cell) {
               // "1 234,5" is no two numbers.
               return cell.empty() ||
                      (parse_table_number(cell) && (separator != ' ' || cell.find(',') == std::string::npos));
           });
}

}  // namespace

std::optional<std::size_t> find_header(std::span<const CsvRow> rows) {
    const auto header = find_header_of_words(rows);
    const auto top = rows.first(std::min(rows.size(), max_rows_above_header));
    const auto fullest = std::ranges::max_element(top, {}, filled_cells);
    if (fullest == top.end() || std::ranges::all_of(fullest->cells, has_digits_of_number)) return header;
    // Some headings, such as years, are numbers. A narrower row of words is then a title above them, or data below.
    const auto position = std::size_t(fullest - top.begin());
    if (!header) return position;
    const std::size_t words = filled_cells(rows[*header]);
    if (words == filled_cells(*fullest) && words > 1 && position < *header)
        return is_set_apart(rows, position, *header) ? header : position;
    const bool is_title = std::ranges::count(rows[*header].cells, "") + 1 == std::ssize(rows[*header].cells);
    return words < filled_cells(*fullest) && (is_title || position < *header) ? position : header;
}

char find_separator(std::string_view text, TableKind kind) {
    text = text.substr(0, std::min(text.find_first_of("\r\n", judged_bytes), 16 * judged_bytes));
    char best = ';';  // For a lone column, in which a comma marks decimals.
    std::tuple<std::ptrdiff_t, std::ptrdiff_t, std::size_t> best_fit;
    for (const char separator : {'\t', ';', ',', '|', ' '}) {
        if (text.find(separator) == std::string_view::npos &&
            (separator != ' ' || text.find('\t') == std::string_view::npos))
            continue;
        if (separator == ' ' && kind == TableKind::named) continue;
        std::vector<CsvRow> rows;
        RowSplitter(separator, kind).split(text, [&](CsvRow& row) {
            if (!row.cells.empty()) rows.push_back(row);
        });
        const auto header = find_header(rows);
        const std::size_t width = header ? rows[*header].cells.size() : 0;
        if (width < 2 && kind == TableKind::named) continue;
        // The best gives the most rows of numbers; failing that, the most rows that fit the header.
        const auto body = std::span(rows).subspan(kind == TableKind::named ? *header : 0);
        const auto fits = [&](const CsvRow& row) { return row.cells.size() > 1 && row.cells.size() <= width; };
        const std::tuple fit{
            std::ranges::count_if(body, [&](const CsvRow& row) { return is_split_into_numbers(row, separator); }),
            std::ranges::count_if(body, fits), width > 1 ? width : 0};
        // Spaces stand within titles and within cells too, so only numbers show that they separate.
        if (fit > best_fit && (separator != ' ' || std::get<0>(fit) > std::get<0>(best_fit))) {
            best = separator;
            best_fit = fit;
        }
    }
    return best;
}

void for_each_row(std::string_view text, char separator, TableKind kind, const std::string& name,
                  const std::function<void(CsvRow&)>& visit) {
    if (const auto line = RowSplitter(separator, kind).split(text, visit)) {
        fail_at_line(name, *line,
                     "a quote is out of place or not closed: put the whole cell in quotes, and double those inside it");
    }
}

}  // namespace pdlb::io
