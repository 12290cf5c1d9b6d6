#pragma once

#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

/// The program for PoCL, with the barriers of each kernel in a PhaseLoop. The answer has the `unknown_macros`, or else
/// an `error`, or else the `text`, or nothing if the program can stay as it is.
ProgramAnalysis phase_program(const ProgramSource& source, const MacroValues& macros);

}  // namespace pdlb::kernel
