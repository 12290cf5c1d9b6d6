#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/rewrite.hpp"

namespace pdlb::core {

/// A C compiler's command line, with pdlb-cc's own options taken out.
struct CompilerCall {
    /// Throws InputError.
    explicit CompilerCall(const std::vector<std::string>& given);

    enum class Goal { program, objects, assembly, other };

    std::string compiler = "cc";
    std::vector<std::string> arguments;  ///< For the host's compiler.
    std::vector<std::size_t> sources;    ///< The C files among those.
    /// Those that apply to every file: no input, output, library, or list of dependencies.
    std::vector<std::string> options;
    Goal goal = Goal::other;
    std::string output;
    RewriteOptions rewriting;
    std::string obstacle;  ///< An option under which kernels would not compute what the loops do.
    bool explains = false;
    std::optional<std::filesystem::path> emit_folder;
};

}  // namespace pdlb::core
