#pragma once

// PoCL miscompiles many kernels that have a barrier, even some with no branch or loop. So the last step before it
// compiles a program is to put each such kernel's barriers into one loop, of a form that it gets right: see
// kernel/phases.

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "job/program.hpp"
#include "support/home.hpp"

namespace pdlb::device {

/// Asks a device's compiler what it defines.
using MacroQuery =
    std::function<MacroValues(const std::vector<std::string>& names, const std::vector<std::string>& options)>;

/// Of the program that answers a MacroQuery. It may name a barrier, but never calls one.
constexpr const char* macro_probe_name = "the probe for macros";

/// False if a look at its words shows that the program has no barrier.
bool may_have_barriers(const ProgramSource& source);

/// pdlb was installed without pdlb-features.
struct NoAnalyzer : std::exception {};

/// The text that PoCL must get, or none if that is the program's own. Throws NoAnalyzer, or Refusal if it cannot be
/// made.
std::optional<std::string> with_safe_barriers(const ProgramSource& source, const Home& home, const MacroQuery& query);

}  // namespace pdlb::device
