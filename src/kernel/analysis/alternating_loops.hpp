#pragma once

// Before version 16, LLVM's vectoriser takes `odd ? a : b` and `odd ? b : a` for different arrays, also across a loop's
// passes. So a loop that alternates between two `restrict` or private arrays gives wrong results on an older PoCL.

#include <string>
#include <string_view>

#include "job/program.hpp"

namespace pdlb::kernel {

/// This name is declared in a program that may have such a loop, or that is unanalysed. A declaration outlasts every
/// rewrite.
constexpr std::string_view alternating_loops_mark = "pdlb_has_alternating_loops";

inline void mark_alternating_loops(std::string& text) {
    if (text.find(alternating_loops_mark) == std::string::npos)
        text.append("\ntypedef int ").append(alternating_loops_mark).append(";\n");
}

inline ProgramSource with_loops_marked(ProgramSource source) {
    mark_alternating_loops(source.text);
    source.digest = Hasher().add(source.digest).add(alternating_loops_mark).digest();
    return source;
}

}  // namespace pdlb::kernel
