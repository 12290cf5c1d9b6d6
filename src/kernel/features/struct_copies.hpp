#pragma once

// PoCL lets a work-group share a struct that is passed by value, so one work-item's changes reach the next. A kernel
// that may change one is therefore given a variable in its place.

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "job/signature.hpp"

namespace clang {
class FunctionDecl;
}

namespace pdlb::kernel {

/// Where a struct that a kernel takes by value stands in the program's text.
struct StructParameter {
    std::size_t position = 0;  ///< Among the parameters.
    std::size_t name = 0;
    std::size_t in_body = 0;   ///< Just past the brace that opens the kernel.
    bool is_in_macro = false;  ///< Its name or that brace is, so neither has a place.
};

std::vector<StructParameter> find_struct_parameters(const clang::FunctionDecl& kernel);

/// Text to put before an offset.
using Insertions = std::map<std::size_t, std::string>;

constexpr std::string_view copied_struct_prefix = "pdlb_shared_";

/// Renames the parameter, and declares a copy under its name.
void add_copy(const StructParameter& place, const Parameter& parameter, Insertions& insertions);
std::string with_insertions(std::string text, const Insertions& insertions);

}  // namespace pdlb::kernel
