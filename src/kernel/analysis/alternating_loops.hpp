#pragma once

// Before version 16, LLVM's vectoriser takes `odd ? a : b` and `odd ? b : a` for different arrays, also across a loop's
// passes. So a loop that alternates between two `restrict` or private arrays gives wrong results on an older PoCL.

#include <string_view>

namespace pdlb::kernel {

/// The analysis declares this name in a program that may have such a loop. A declaration outlasts every rewrite.
constexpr std::string_view alternating_loops_mark = "pdlb_has_alternating_loops";

}  // namespace pdlb::kernel
