#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace pdlb::report {

/// By their numbers in ECMA-48.
enum class Tint { faint = 2, bad = 31, good = 32, busy = 36 };

std::string tinted(const std::string& text, Tint tint, bool colored);

/// Counts UTF-8's code points.
std::size_t letters_in(std::string_view text);
std::string cut_to(std::string_view text, std::size_t letters);
/// As `printable`, with spaces for newlines and tabs.
std::string printable_line(std::string_view text);

using TableRow = std::vector<std::string>;
/// Lines whose cells stand in columns. A row may be shorter than others, but not empty.
std::string format_table(const std::vector<TableRow>& rows);

}  // namespace pdlb::report
