#pragma once

#include <cstddef>
#include <vector>

namespace clang {
class FunctionDecl;
}

namespace pdlb::kernel {

/// The offsets in the text of the kernel's own `for` loops that are worth unrolling: short innermost ones that index
/// memory, and have no pragma.
std::vector<std::size_t> find_short_loops(const clang::FunctionDecl& kernel);

}  // namespace pdlb::kernel
