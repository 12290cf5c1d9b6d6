#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace pdlb::inline job {

/// A line as the C preprocessor sees it: backslashes and block comments can make it span several of the file's.
struct SourceLine {
    std::string_view text;        ///< As written, with its line ending.
    std::size_t next_number = 0;  ///< The number in the file of the line that follows.
    std::string code;             ///< Without comments and continuations.
    std::string directive;        ///< "include" for an #include; empty if it is no directive.
    std::string operand;          ///< What follows the directive, without comments.
    bool is_blank = false;        ///< It holds only spaces and comments.
};

/// The lines point into `source`.
std::vector<SourceLine> split_source_lines(std::string_view source);

/// Makes the next line count as line `number` of the file `name`.
std::string line_directive(std::size_t number, std::string name);

}  // namespace pdlb::inline job
