#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "frontend/init/starter.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::init {

struct Macro {
    std::string name;
    std::string value;
    std::string reason;               ///< Why it was guessed. Empty if the user gave it.
    std::vector<std::string> values;  ///< All that are worth trying.
};

struct IncludeFolder {
    std::filesystem::path path;
    std::string reason;  ///< As for a macro.
};

/// What makes a program compile.
struct Build {
    std::vector<Macro> macros;
    std::vector<IncludeFolder> folders;
    bool needs_opencl_3 = false;
    std::shared_ptr<const kernel::ProgramAnalysis> analysis;
};

/// Answers the compiler's errors with macros and include folders, until the program compiles and has a kernel. Throws
/// InputError if it cannot.
Build guess_build(const Request& request);

}  // namespace pdlb::init
