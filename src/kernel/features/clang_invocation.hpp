#pragma once

#include <memory>
#include <string_view>

#include "job/program.hpp"

namespace clang {
class DiagnosticConsumer;
class FrontendAction;
}  // namespace clang

namespace pdlb::kernel {

/// Where Clang finds the program and its own header, which exist only in memory.
constexpr std::string_view built_in_folder = "/pdlb-built-in/";

/// Runs `action` on OpenCL C for a generic 64-bit device with every extension, except as `macros` say. False if Clang
/// reports an error.
bool run_clang(const ProgramSource& source, const MacroValues& macros, const char* standard,
               std::unique_ptr<clang::FrontendAction> action, clang::DiagnosticConsumer& diagnostics);

/// False for a build option that could make a driver compile other code than Clang sees.
bool is_understood_option(std::string_view option);

}  // namespace pdlb::kernel
