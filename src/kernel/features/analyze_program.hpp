#pragma once

#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

/// Runs Clang and LLVM in this process, which must therefore never load an OpenCL driver.
/// A program that doesn't compile gives the compiler's text as its `error`.
ProgramAnalysis analyze_program(const ProgramSource& source, const MacroValues& macros = {});

}  // namespace pdlb::kernel
