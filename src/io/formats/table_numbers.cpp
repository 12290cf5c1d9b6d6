#include "io/formats/table_numbers.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "io/formats/value.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

/// "1,234" is 1234 to some and 1.234 to others.
bool may_group_thousands(std::string_view cell) {
    if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
    const std::size_t comma = cell.find(',');
    return comma >= 1 && comma <= 3 && cell[0] != '0' && cell.size() == comma + 4;
}

}  // namespace

void fail_at_line(const std::string& name, std::size_t line, std::string_view message) {
    throw InputError(fmt::format("{}:{}: {}", name, line, message));
}

bool is_one_of(const std::string& cell, std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return strcasecmp(cell.c_str(), word) == 0; });
}

std::string with_plain_signs(std::string cell) {
    if (constexpr std::string_view minus = "−"; cell.starts_with(minus)) cell.replace(0, minus.size(), "-");
    std::ranges::replace(cell, ',', '.');
    return cell;
}

std::optional<Number> parse_table_number(const std::string& cell) {
    if (cell.ends_with(',')) return std::nullopt;
    std::string plain = with_plain_signs(cell);
    std::ranges::replace(plain, 'D', 'E');  // Fortran's exponent.
    return parse_number(cell.find('x') == std::string::npos ? plain : cell);
}

void TableNumbers::finish() const {
    if (!ambiguous_ || has_decimal_comma_) return;
    fail_at_line(name_, ambiguous_->first,
                 fmt::format("the comma in '{}' may mark decimals or thousands: save the numbers with a decimal point "
                             "and no separators of thousands",
                             ambiguous_->second));
}

Number TableNumbers::read(std::size_t line, const std::string& cell) {
    if (cell.empty()) fail_at_line(name_, line, "a cell is empty: put a number or nan in it, or take its column out");
    const auto number = parse_table_number(cell);
    if (!number) {
        fail_at_line(name_, line,
                     fmt::format("'{:.40}' is not a number: write plain numbers such as -1234.5, with no units or "
                                 "separators of thousands, and keep text to the rows above them",
                                 cell));
    }
    if (cell.find('.') != std::string::npos) has_decimal_point_ = true;
    if (may_group_thousands(cell)) {
        if (!ambiguous_) ambiguous_ = {line, cell};
    } else if (cell.find(',') != std::string::npos) {
        has_decimal_comma_ = true;
    }
    if (has_decimal_point_ && has_decimal_comma_) {
        fail_at_line(name_, line,
                     fmt::format("'{}': the file has both decimal points and decimal commas: use one of them, and no "
                                 "separators of thousands",
                                 cell));
    }
    return *number;
}

}  // namespace pdlb::io
