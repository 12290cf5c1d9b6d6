#pragma once

#include "frontend/run/run_context.hpp"

// What commands printed on a rank that could not pass it to rank 0. `--resume` does not run them again, so it waits in
// two files beside that rank's journal.

namespace pdlb::run {

/// Adds to the rank's files. A failure is a warning.
void save_output(RunContext& context, std::uint32_t rank, std::string_view out, std::string_view err);
/// Prints what any rank has saved, and removes it. What cannot be printed stays, with a warning.
void print_saved_output(RunContext& context);

}  // namespace pdlb::run
