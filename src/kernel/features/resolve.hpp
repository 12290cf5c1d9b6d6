#pragma once

#include <set>
#include <string>

#include "job/program.hpp"

namespace pdlb::kernel {

/// A program after the preprocessor has decided its conditionals and read its includes. Its macros are not expanded,
/// and its lines keep their numbers.
struct ResolvedProgram {
    std::string text;
    std::set<std::string> device_macros;  ///< The names on whose definition by the compiler it depends.
    std::set<std::string> own_macros;     ///< The names that it defines or undefines itself.
    HeaderPaths header_paths;
    /// False if the preprocessor failed, or was asked what only the driver's could answer, as by `__has_builtin`.
    bool is_certain = true;
};

/// `macros` replace those that Clang would define.
ResolvedProgram resolve_directives(const ProgramSource& source, const MacroValues& macros);

}  // namespace pdlb::kernel
