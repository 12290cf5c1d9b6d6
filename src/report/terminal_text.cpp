#include "report/terminal_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/printable.hpp"

namespace pdlb::report {
namespace {

bool starts_letter(unsigned char byte) {
    return (byte & 0xC0U) != 0x80U;
}

}  // namespace

std::string tinted(const std::string& text, Tint tint, bool colored) {
    return colored ? fmt::format("\x1b[{}m{}\x1b[0m", int(tint), text) : text;
}

std::size_t letters_in(std::string_view text) {
    return std::size_t(std::ranges::count_if(text, starts_letter));
}

std::string cut_to(std::string_view text, std::size_t letters) {
    return {text.begin(), std::ranges::find_if(text, [&](char byte) { return starts_letter(byte) && letters-- == 0; })};
}

std::string printable_line(std::string_view text) {
    std::string line = printable(text);
    std::ranges::replace(line, '\n', ' ');
    std::ranges::replace(line, '\t', ' ');
    return line;
}

std::string format_table(const std::vector<TableRow>& rows) {
    std::vector<std::size_t> widths;
    for (const TableRow& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t column = 0; column + 1 < row.size(); ++column) {
            widths[column] = std::max(widths[column], letters_in(row[column]));
        }
    }
    std::string text;
    for (const TableRow& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column) {
            text.append(row[column]).append(widths[column] - letters_in(row[column]) + 2, ' ');
        }
        text.append(row.back()).push_back('\n');
    }
    return text;
}

}  // namespace pdlb::report
