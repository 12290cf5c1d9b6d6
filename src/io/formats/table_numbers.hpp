#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "job/data_type.hpp"

// Numbers in tables, as people and spreadsheets save them.

namespace pdlb::io {

/// Throws InputError, with the table's name and the line.
[[noreturn]] void fail_at_line(const std::string& name, std::size_t line, std::string_view message);
/// In either case.
bool is_one_of(const std::string& cell, std::initializer_list<const char*> words);

/// The cell with a decimal point for a decimal comma, and a hyphen for a minus sign.
std::string with_plain_signs(std::string cell);
/// The number in a cell, with a point or a comma as its decimal mark.
std::optional<Number> parse_table_number(const std::string& cell);

/// Reads the numbers of one table, whose decimal mark is a point or a comma. Throws InputError, with the line.
class TableNumbers {
public:
    explicit TableNumbers(std::string name) : name_(std::move(name)) {}

    Number read(std::size_t line, const std::string& cell);
    /// Throws if a comma may have marked thousands, and no cell showed that it marks decimals.
    void finish() const;

private:
    std::string name_;
    bool has_decimal_point_ = false;
    bool has_decimal_comma_ = false;
    std::optional<std::pair<std::size_t, std::string>> ambiguous_;  // The first such cell, with its line.
};

}  // namespace pdlb::io
