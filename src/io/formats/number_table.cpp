#include "io/formats/number_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "io/formats/table_numbers.hpp"
#include "io/formats/value.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

bool is_digits(std::string_view cell) {
    return !cell.empty() && cell.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_integer(std::string_view cell) {
    return is_digits(cell.substr(cell.starts_with('-') ? 1 : 0));
}

bool counts_from(std::span<const std::string> cells, std::size_t first) {
    return std::ranges::all_of(cells, [&](const std::string& cell) { return cell == std::to_string(first++); });
}

/// Whether a cell can be part of a title or a header, as opposed to a number, a mistyped one or a missing one.
bool is_word(const std::string& cell) {
    const auto values = {"NA", "N/A", "N.A.", "<NA>", "NaT", "ND",      "N.D.", "NULL", "None", "nil",
                         "-",  "--",  "–",    "—",    ".",   "missing", "?",    "\\N",  "true", "false"};
    if (cell.empty() || parse_number(cell) || is_one_of(cell, values)) return false;
    if (cell.starts_with("Err:") || cell.starts_with('<')) return false;  // LibreOffice's errors, and <LOD.
    if (cell >= "－" && cell < "：") return false;                        // Full-width signs and digits.
    if (cell.starts_with('(') && cell.ends_with(')') && parse_table_number(cell.substr(1, cell.size() - 2)))
        return false;  // An accountant's negative number.
    const auto first = static_cast<unsigned char>(cell[0]);
    return std::isalpha(first) != 0 || first == '_' || first == '(' || first == '[' || first == '%' ||
           cell.find_first_of("0123456789#") == std::string::npos;
}

bool is_heading(const Cells& cells) {
    if (cells.size() > 1 && cells[0].empty() && counts_from(std::span(cells).subspan(1), 0)) return true;  // By pandas.
    const auto words = std::ranges::count_if(cells, is_word);
    const auto numbers =
        std::ranges::count_if(cells, [](const std::string& cell) { return parse_table_number(cell).has_value(); });
    return numbers == 0 ? words > 0 : is_word(cells[0]) && words > numbers;
}

/// Whether a row of words below a header looks more like failed measurements than like units.
bool may_be_failures(const Cells& cells) {
    const auto failures = {"error",     "err",     "fail", "failed", "invalid", "overflow", "timeout",
                           "undefined", "unknown", "BDL",  "n.a",    "n.d",     "k.A."};
    const auto is_value = [](const std::string& cell) {
        return parse_table_number(cell) || cell == "NA" || (cell.size() > 1 && cell[0] == '#');
    };
    const auto is_failure = [&](const std::string& cell) { return is_one_of(cell, failures); };
    return std::ranges::any_of(cells, is_value) || std::ranges::all_of(cells, is_failure);
}

/// Fortran's mark for a number that is too wide, or an infinity or a NaN as some programs print it.
bool stands_for_number(const std::string& cell) {
    return (!cell.empty() && cell.find_first_not_of('*') == std::string::npos) ||
           is_one_of(cell, {"∞", "-∞", "+∞", "NaNQ", "NaNS"});
}

/// Whether the cells may be one number that was cut at its marks, as 1,234,567 and 1.234,5 would be.
bool may_be_grouped_number(const Cells& cells) {
    const std::size_t point = std::min(cells[0].find('.'), cells[0].size());
    if (cells.size() < 2 || point > 4 || !is_integer(cells[0].substr(0, point))) return false;
    if (point < cells[0].size())
        return cells.size() == 2 && cells[0][0] != '0' && cells[0].size() == point + 4 && is_digits(cells[1]);
    return cells.size() > 2 && std::ranges::all_of(std::span(cells).subspan(1), [](const std::string& cell) {
               return is_digits(cell.substr(0, 3)) && std::min(cell.find_first_of(".,"), cell.size()) == 3;
           });
}

/// Gathers the signs that a table's plain reading, in which each cell is a number and blank rows are nothing, is not
/// what its author meant.
class Ambiguities {
public:
    Ambiguities(char separator, Scalar scalar, bool is_txt)
        : separator_(separator), is_floating_(is_floating(scalar)), is_txt_(is_txt) {}

    void add_heading(const CsvRow& row) {
        // In a lone column, "about 1.5" just below the header reads like a header below a title.
        const std::string& text = row.cells.back();
        ends_in_number_ = heading_.cells.size() == 1 && heading_.line + 1 == row.line &&
                          parse_table_number(text.substr(text.find_last_of(" ~=>") + 1));
        may_be_data_ = (heading_.cells.size() == row.cells.size() && heading_.line + 1 == row.line &&
                        may_be_failures(row.cells)) ||
                       std::ranges::all_of(row.cells, stands_for_number);
        heading_ = row;
        gap_ = {};
    }

    void add_empty(const CsvRow& row) {
        if (gap_.line == 0 || row.written > gap_.written) gap_ = row;
    }

    void add_numbers(const CsvRow& row) {
        const Cells& cells = row.cells;
        if (rows_ == 0) first_ = row;
        const bool has_header = heading_.cells.size() == cells.size();
        if (rows_ == 1 && !has_header) has_column_numbers_ = may_be_column_numbers(first_.cells, cells, is_txt_);
        if (rows_ > 0 && cells.size() == 1 && is_integer(cells[0])) has_column_numbers_ = false;

        const CsvRow gap = std::exchange(gap_, {});
        if (gap.line > 0 && (rows_ > 0 || has_header) && (gap.written > 1 || cells.size() == 1)) {
            if (empty_line_ == 0) empty_line_ = gap.line;
            if (rows_ > 0 && gap.written == 0) ++blank_gaps_;
        }
        has_row_names_ = has_row_names_ && cells[0] == std::to_string(rows_ + (first_.cells[0] == "1" ? 1 : 0));
        starts_with_digits_ = starts_with_digits_ && is_digits(cells[0]);
        note_comma(cells);
        may_be_grouped_ = may_be_grouped_ && (separator_ == ',' || separator_ == ' ') && may_be_grouped_number(cells);
        ++rows_;
    }

    /// A line, and what is in doubt there.
    std::optional<std::pair<std::size_t, std::string>> find(bool has_index) const {
        const std::size_t named = heading_.cells.size();
        const std::size_t columns = first_.cells.size();
        const bool has_lone_heading = named == 1 && !heading_.cells[0].starts_with("sep=");
        const bool may_be_decimals = separator_ == ',' && (has_padded_digits_ || (has_lone_heading && is_floating_));
        if (may_be_one_column_ && (may_be_decimals || (has_lone_heading && has_only_triples_))) {
            return {{first_.line, fmt::format("'{}{}{}' may be two numbers, or one with a decimal comma or a separator "
                                              "of thousands: save one column with decimal points, or head two columns "
                                              "with two names",
                                              first_.cells[0], separator_, first_.cells[1])}};
        }
        if (may_be_grouped_ && has_lone_heading) {
            return {{first_.line,
                     "this row may be several numbers, or one with separators of thousands: save one column without "
                     "them, or give each column a name"}};
        }
        if (may_be_data_ && named == columns) {
            return {{heading_.line,
                     "this row may be a header, or data with words for numbers: write nan for each word, or "
                     "delete the row"}};
        }
        if (!has_index && named == columns && heading_.cells[0].empty() && has_row_names_ && first_.cells[0] == "0") {
            return {{heading_.line,
                     "the first column may be data with no unit, or the index that pandas writes: save with "
                     "index=False, or fill this row's first cell"}};
        }
        // Between spaces, pandas' empty heading above its index shows only as an indent.
        const bool may_have_index = (has_row_names_ && rows_ > 1) || (heading_.is_indented && starts_with_digits_);
        const bool lacks_first_name = named > 0 && named + 1 == columns && may_have_index;
        if (lacks_first_name || (named > 1 && named < columns && separator_ != ' ')) {
            return {{heading_.line, fmt::format("this header has {} cells, and the rows below it have {}, as they do "
                                                "with row names or with decimal commas: name every column",
                                                named, columns)}};
        }
        if (ends_in_number_ && columns == 1) {
            return {{heading_.line, fmt::format("'{:.40}' may be a header, or a value that is no plain number: write "
                                                "the number, or put a blank line above the header",
                                                heading_.cells[0])}};
        }
        if (has_column_numbers_) {
            return {{first_.line,
                     "this row may be data, or a header of numbers, as pandas writes for columns with no names: save "
                     "with header=False, or put a header of names above the data"}};
        }
        const bool is_double_spaced = rows_ > 2 && blank_gaps_ + 1 == rows_;
        if (empty_line_ > 0 && !is_double_spaced) {
            return {{empty_line_, "this row is empty, and may be a gap or missing values: delete it, or write nan"}};
        }
        return std::nullopt;
    }

private:
    void note_comma(const Cells& cells) {
        may_be_one_column_ =
            may_be_one_column_ && (separator_ == ',' || separator_ == ' ') && cells.size() == 2 && is_integer(cells[0]);
        if (!may_be_one_column_) return;
        const std::string_view digits = std::string_view(cells[1]).substr(0, cells[1].find_first_of(".eE"));
        may_be_one_column_ = is_digits(digits) && (digits.size() == 3 || cells[1].find('.') == std::string::npos);
        has_padded_digits_ = has_padded_digits_ || (digits.size() > 1 && digits[0] == '0');
        has_only_triples_ = has_only_triples_ && digits.size() == 3;
    }

    char separator_;
    bool is_floating_;
    bool is_txt_;
    CsvRow heading_;  // The last.
    CsvRow first_;    // Of numbers.
    CsvRow gap_;      // The widest empty row since the last that was filled.
    std::size_t rows_ = 0;
    std::size_t empty_line_ = 0;
    std::size_t blank_gaps_ = 0;
    bool ends_in_number_ = false;  // The heading.
    bool may_be_data_ = false;     // The heading.
    bool may_be_grouped_ = true;
    bool has_column_numbers_ = false;
    bool has_row_names_ = true;
    bool starts_with_digits_ = true;  // Every row.
    bool may_be_one_column_ = true;
    bool has_padded_digits_ = false;
    bool has_only_triples_ = true;
};

class NumberTableReader {
public:
    NumberTableReader(char separator, Scalar scalar, const std::string& name)
        : separator_(separator),
          scalar_(scalar),
          name_(name),
          numbers_(name),
          ambiguities_(separator, scalar, separator == ' ' || name.ends_with(".txt")) {}

    void add_row(CsvRow& row) {
        line_ = row.line;
        Cells& cells = row.cells;
        if (cells.empty() && row.written == 1 && columns_ <= 1)
            numbers_.read(line_, "");  // A lone column's empty cell, in quotes.
        if (cells.empty()) return ambiguities_.add_empty(row);
        const std::size_t filled_above = std::exchange(filled_above_, cells.size());
        if (rows_ == 0 && is_heading(cells)) return add_heading(row);
        // An empty cell at the end is a stray separator, unless the row above reached that far.
        cells.resize(std::max(cells.size(), std::min(row.written, filled_above)));
        if (rows_ == 0) {
            columns_ = cells.size();
            has_index_ = unnamed_first_of_ == columns_;
            first_index_ = cells[0] == "1" ? 1 : 0;
        }
        if (has_index_ && cells[0] != std::to_string(first_index_ + rows_)) {
            fail(
                "the first column has no heading, like the index that pandas and R write, but does not count the "
                "rows: save with index=False or row.names=FALSE, or give the column a heading if it is data");
        }
        for (const std::string& cell : std::span(cells).subspan(has_index_ ? 1 : 0))
            add_number(numbers_.read(line_, cell));
        if (cells.size() != columns_) {
            const bool may_mark_decimals = separator_ == ',' && cells.size() + columns_ == 3;
            fail(fmt::format("this row has {} numbers, and those above it have {}: give every row as many{}",
                             cells.size(), columns_,
                             may_mark_decimals ? ", and write no decimal comma in a file of one column" : ""));
        }
        ambiguities_.add_numbers(row);
        ++rows_;
    }

    NumberTable finish(std::optional<std::size_t> expected_scalars) {
        if (rows_ == 0) throw InputError(fmt::format("{} has no row that is all numbers", name_));
        numbers_.finish();
        const std::size_t columns = columns_ - (has_index_ ? 1 : 0);
        const Shape shape = rows_ == 1 || columns == 1 ? Shape{rows_ * columns} : Shape{rows_, columns};
        if (const auto doubt = ambiguities_.find(has_index_); doubt && expected_scalars != rows_ * columns) {
            line_ = doubt->first;
            fail(fmt::format(R"({}. To read it as it stands, give the buffer "shape": {})", doubt->second,
                             format_shape(shape)));
        }
        return {shape, std::move(scalars_)};
    }

private:
    [[noreturn]] void fail(std::string_view message) const { fail_at_line(name_, line_, message); }

    void add_heading(const CsvRow& row) {
        const std::size_t width = row.cells.size();
        const bool is_unnamed = row.cells[0].empty() || row.cells[0] == "Unnamed: 0";
        // Below a header, a row of units may leave its first cell empty.
        unnamed_first_of_ = is_unnamed && width > 1 && width > widest_named_ ? width : 0;
        if (!is_unnamed) widest_named_ = std::max(widest_named_, width);
        ambiguities_.add_heading(row);
    }

    void add_number(Number number) {
        const std::size_t end = scalars_.size();
        scalars_.resize(end + size_of(scalar_));
        try {
            encode_scalar(number, scalar_, &scalars_[end]);
        } catch (const InputError& error) {
            fail(error.what());
        }
    }

    char separator_;
    Scalar scalar_;
    const std::string& name_;
    TableNumbers numbers_;
    Ambiguities ambiguities_;
    std::vector<std::byte> scalars_;
    std::size_t line_ = 0;
    std::size_t rows_ = 0;
    std::size_t columns_ = 0;  // With the index.
    std::size_t filled_above_ = 0;
    std::size_t widest_named_ = 0;
    std::size_t unnamed_first_of_ = 0;  // The width of the header, if its first column has no name.
    bool has_index_ = false;
    std::size_t first_index_ = 0;
};

}  // namespace

NumberTable parse_number_table(std::string_view text, Scalar scalar, const std::string& name,
                               std::optional<std::size_t> expected_scalars) {
    const char separator = find_separator(text, TableKind::numbers);
    NumberTableReader reader(separator, scalar, name);
    for_each_row(text, separator, TableKind::numbers, name, [&](CsvRow& row) { reader.add_row(row); });
    return reader.finish(expected_scalars);
}

bool may_be_column_numbers(const Cells& first, const Cells& second, bool is_txt) {
    // In a .txt file, typed numbers are more common than pandas, which writes every float with a point.
    if (is_txt && (first.size() == 1 || std::ranges::any_of(second, is_integer))) return false;
    if (!is_digits(first[0]) || first[0].size() > 4) return false;
    const std::size_t start = std::stoul(first[0]);
    const auto is_a_year = [](const std::string& cell) {
        return cell.size() == 4 && is_digits(cell) && cell >= "1800" && cell <= "2200";
    };
    if (!counts_from(first, start)) {
        // Years may go in steps, as in 2000,2010,2020.
        return std::ranges::all_of(first, is_a_year) &&
               std::ranges::adjacent_find(first, std::greater_equal()) == first.end() &&
               std::ranges::none_of(second, is_a_year);
    }
    // A lone 0 above integers is too common as data, and so is a matrix that counts on through its rows.
    if (first.size() == 1) return start == 0 && !is_integer(second[0]);
    const bool is_year = start >= 1800 && start <= 2200;
    return start == 0 || is_year ? !counts_from(second, start + first.size())
                                 : first.size() > 2 && std::ranges::none_of(second, is_integer);
}

}  // namespace pdlb::io
