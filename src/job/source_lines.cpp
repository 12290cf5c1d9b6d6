#include "job/source_lines.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::inline job {
namespace {

std::string_view without_blanks(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\f\v";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes one line from the front of `rest`, and returns it without comments and continuations.
std::string take_code(std::string_view& rest) {
    std::string code;
    char quote = 0;
    bool in_line_comment = false;
    while (!rest.empty() && rest.front() != '\n') {
        std::size_t taken = 1;
        if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) {
            taken = rest.find('\n') + 1;
        } else if (in_line_comment || (quote == 0 && rest.starts_with("//"))) {
            in_line_comment = true;
        } else if (quote == 0 && rest.starts_with("/*")) {
            taken = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
            code += ' ';
        } else {
            const char letter = rest.front();
            if (quote != 0 && letter == '\\') taken = std::min<std::size_t>(2, rest.size());
            if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') quote = quote != 0 ? '\0' : letter;
            code += rest.substr(0, taken);
        }
        rest.remove_prefix(taken);
    }
    if (!rest.empty()) rest.remove_prefix(1);
    return code;
}

}  // namespace

std::vector<SourceLine> split_source_lines(std::string_view source) {
    std::vector<SourceLine> lines;
    std::size_t number = 1;
    while (!source.empty()) {
        const std::string_view start = source;
        SourceLine& line = lines.emplace_back();
        line.code = take_code(source);
        line.text = start.substr(0, start.size() - source.size());
        number += std::size_t(std::ranges::count(line.text, '\n'));
        line.next_number = number;

        std::string_view words = without_blanks(line.code);
        line.is_blank = words.empty();
        if (!words.starts_with('#')) continue;
        words = without_blanks(words.substr(1));
        line.directive = words.substr(0, words.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
        line.operand = without_blanks(words.substr(line.directive.size()));
    }
    return lines;
}

std::string line_directive(std::size_t number, std::string name) {
    std::ranges::replace_if(
        name, [](char letter) { return letter == '"' || letter == '\\' || letter == '\n'; }, '_');
    return fmt::format("#line {} \"{}\"\n", number, name);
}

}  // namespace pdlb::inline job
