#pragma once

#include <string>
#include <utility>
#include <vector>

#include "frontend/cc/compiler/arithmetic.hpp"

namespace pdlb::cc {

struct RewriteOptions {
    std::vector<std::string> language;  ///< Options that change how C is read, such as -std.
    std::string compiler_options;       ///< All of them.
    Arithmetic arithmetic;
    bool allows_fusing = true;   ///< In code for a processor that can, which an attribute may ask for.
    bool has_only_simd = false;  ///< Of OpenMP.
    bool is_for_shared_library = false;
    bool can_link_thread_locals = true;                            ///< Those of another library.
    std::vector<std::pair<std::string, std::string>> prefix_maps;  ///< From -ffile-prefix-map: old and new.
};

struct Rewritten {
    std::string program;  ///< Preprocessed C, with calls to the pool. Empty if no nest can run there.
    std::string host;     ///< The part of that which is new, for reading.
    std::string kernels;
    std::string explanation;  ///< Lines that start with a file and a line.
};

/// Takes C that the host's compiler has preprocessed, so that both compilers see the same program.
/// Nests that are not done when `processor_time` comes to `deadline` are left alone.
Rewritten rewrite(const std::string& preprocessed, const RewriteOptions& options, double deadline);

}  // namespace pdlb::cc
