#include "formats/text_table.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/value.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

std::string_view trim_blanks(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Calls `visit` with each line's number and its text, unless it is blank or a comment.
template <class Visit>
void for_each_table_line(std::string_view text, const Visit& visit) {
    for (std::size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = text.substr(
            0, std::size_t(std::ranges::find_if(text, [](char letter) { return letter == '\r' || letter == '\n'; }) -
                           text.begin()));
        text.remove_prefix(line.size());
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
        const std::string_view content = trim_blanks(line);
        // A spreadsheet's errors, such as #N/A and #DIV/0!, stand where a number should, and are no comments.
        const bool is_error = content.starts_with("#N/A") || content.starts_with("#DIV/") ||
                              content.starts_with("#VALUE!") || content.starts_with("#REF!") ||
                              content.starts_with("#NUM!") || content.starts_with("#NAME?");
        if (is_error || !(content.empty() || content.starts_with('#'))) visit(number, line);
    }
}

/// Judged from the last line with a digit in it, since the first may be a title.
char find_separator(std::string_view text) {
    std::string_view last;
    for_each_table_line(text, [&](std::size_t, std::string_view line) {
        if (line.find_first_of("0123456789") != std::string_view::npos || last.empty()) last = line;
    });
    last = last.substr(0, last.find(" #"));
    if (last.find(';') != std::string_view::npos) return ';';
    if (trim_blanks(last).find('\t') != std::string_view::npos && last.find(",\t") == std::string_view::npos) {
        return '\t';
    }
    return last.find(',') != std::string_view::npos ? ',' : ' ';
}

class CellSplitter {
public:
    explicit CellSplitter(char separator) : separator_(separator) {
        csv_init(&parser_, 0);
        csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    }
    CellSplitter(const CellSplitter&) = delete;
    CellSplitter& operator=(const CellSplitter&) = delete;
    ~CellSplitter() { csv_free(&parser_); }

    /// None for a blank row. An empty cell at the end is a stray separator, unless the row above reached that far.
    Cells& split(std::string_view line) {
        cells_.clear();
        line = line.substr(0, line.find(" #"));
        if (csv_parse(&parser_, line.data(), line.size(), add_cell, nullptr, &cells_) != line.size()) {
            throw std::bad_alloc();
        }
        csv_fini(&parser_, add_cell, nullptr, &cells_);
        if (separator_ == ' ') std::erase(cells_, "");
        const std::size_t written = cells_.size();
        while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
        if (line == "\"\"") cells_.emplace_back();  // How a lone column's empty cell is told from a blank row.
        if (cells_.empty()) return cells_;
        const std::size_t filled = cells_.size();
        cells_.resize(std::max(filled, std::min(written, std::exchange(filled_above_, filled))));
        return cells_;
    }

private:
    static void add_cell(void* text, std::size_t size, void* cells) noexcept {
        static_cast<Cells*>(cells)->emplace_back(trim_blanks({static_cast<const char*>(text), size}));
    }

    char separator_;
    csv_parser parser_{};
    Cells cells_;
    std::size_t filled_above_ = 0;
};

/// "1,234" is 1234 to some and 1.234 to others.
bool may_group_thousands(std::string_view cell) {
    if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
    const std::size_t comma = cell.find(',');
    return comma >= 1 && comma <= 3 && cell[0] != '0' && cell.size() == comma + 4;
}

}  // namespace

void for_each_table_row(std::string_view text, const std::function<void(std::size_t, const Cells&)>& visit) {
    CellSplitter splitter(find_separator(text));
    for_each_table_line(text, [&](std::size_t number, std::string_view line) {
        if (const Cells& cells = splitter.split(line); !cells.empty()) visit(number, cells);
    });
}

std::optional<Number> parse_table_number(const std::string& cell) {
    std::string plain = cell;
    if (constexpr std::string_view minus = "−"; plain.starts_with(minus)) plain.replace(0, minus.size(), "-");
    std::ranges::replace(plain, ',', '.');
    std::ranges::replace(plain, 'D', 'E');  // Fortran's exponent.
    return parse_number(cell.find('x') == std::string::npos ? plain : cell);
}

std::string TableNumbers::placed(std::string_view message) const {
    return fmt::format("{}:{}: {}", name_, line_, message);
}

void TableNumbers::fail(std::string_view message) const {
    throw InputError(placed(message));
}

void TableNumbers::finish() const {
    if (!ambiguous_.empty() && !has_decimal_comma_) throw InputError(ambiguous_);
}

Number TableNumbers::read(std::size_t line, const std::string& cell) {
    line_ = line;
    if (cell.empty()) fail("a cell is empty: put a number or nan in it, or take its column out");
    const auto number = parse_table_number(cell);
    if (!number) {
        fail(
            fmt::format("'{:.40}' is not a number: write plain numbers such as -1234.5, with no units or "
                        "separators of thousands, and keep text to the rows above them",
                        cell));
    }
    note_decimal_mark(cell);
    return *number;
}

void TableNumbers::note_decimal_mark(const std::string& cell) {
    if (cell.find('.') != std::string::npos) has_decimal_point_ = true;
    if (cell.find(',') != std::string::npos) {
        if (!may_group_thousands(cell)) {
            has_decimal_comma_ = true;
        } else if (ambiguous_.empty()) {
            ambiguous_ =
                placed(fmt::format("the comma in '{}' may mark decimals or thousands: save the numbers "
                                   "with a decimal point and no separators of thousands",
                                   cell));
        }
    }
    if (has_decimal_point_ && has_decimal_comma_) {
        fail(
            fmt::format("'{}': the file has both decimal points and decimal commas: use one of them, and no "
                        "separators of thousands",
                        cell));
    }
}

}  // namespace pdlb::core
