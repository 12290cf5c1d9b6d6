#include "formats/number_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "formats/text_table.hpp"
#include "formats/value.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

/// Whether a cell can be part of a title or a header, as opposed to a number, a mistyped one or a missing one.
bool is_word(const std::string& cell) {
    constexpr std::array<std::string_view, 9> missing{"NA", "N/A", "n/a", "NULL", "null", "None", "-", "?", "\\N"};
    if (cell.empty() || parse_number(cell) || std::ranges::count(missing, cell) > 0) return false;
    if (cell >= "－" && cell < "：") return false;  // Full-width signs and digits.
    const auto first = static_cast<unsigned char>(cell[0]);
    return std::isalpha(first) != 0 || first == '_' || first == '(' || first == '[' || first == '%' ||
           cell.find_first_of("0123456789#") == std::string::npos;
}

bool is_heading(const Cells& cells) {
    const auto words = std::ranges::count_if(cells, is_word);
    const auto numbers =
        std::ranges::count_if(cells, [](const std::string& cell) { return parse_number(cell).has_value(); });
    return numbers == 0 ? words > 0 : is_word(cells[0]) && words > numbers;
}

class NumberTableReader {
public:
    NumberTableReader(Scalar scalar, const std::string& name) : scalar_(scalar), name_(name), numbers_(name) {}

    void add_row(std::size_t line, const Cells& cells) {
        if (rows_ == 0 && is_heading(cells)) return;
        line_ = line;
        for (const std::string& cell : cells) add_number(numbers_.read(line, cell));
        if (rows_++ == 0) columns_ = cells.size();
        if (cells.size() != columns_) {
            fail(fmt::format("this row has {} numbers, and those above it have {}: give every row as many",
                             cells.size(), columns_));
        }
    }

    NumberTable finish() {
        if (rows_ == 0) throw InputError(fmt::format("{} has no row that is all numbers", name_));
        numbers_.finish();
        return {rows_ == 1 || columns_ == 1 ? Shape{rows_ * columns_} : Shape{rows_, columns_}, std::move(scalars_)};
    }

private:
    [[noreturn]] void fail(std::string_view message) const {
        throw InputError(fmt::format("{}:{}: {}", name_, line_, message));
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

    Scalar scalar_;
    const std::string& name_;
    TableNumbers numbers_;
    std::vector<std::byte> scalars_;
    std::size_t line_ = 0;
    std::size_t rows_ = 0;
    std::size_t columns_ = 0;
};

}  // namespace

NumberTable parse_number_table(std::string_view text, Scalar scalar, const std::string& name) {
    NumberTableReader reader(scalar, name);
    for_each_table_row(text, [&](std::size_t line, const Cells& cells) { reader.add_row(line, cells); });
    return reader.finish();
}

}  // namespace pdlb::core
