#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/analysis/analysis.hpp"

namespace pdlb::init {

/// A member of a JSON object or list, with a comment for the end of its line.
struct Member {
    std::string text;
    std::string comment;
};

/// The members on lines of their own, between the two `brackets`.
std::string block_text(const std::vector<Member>& members, std::string_view brackets = "{}");
/// As JSON, in a place where braces would stand for a parameter.
std::string quoted_literal(std::string_view text);

/// A job that launches the kernel. `program` has the keys that build it, and `taken` the file's own parameters.
std::string job_text(const kernel::KernelAnalysis& kernel, const std::vector<Member>& program,
                     std::set<std::string> taken);

}  // namespace pdlb::init
