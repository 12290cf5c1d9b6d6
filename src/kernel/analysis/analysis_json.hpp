#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/analysis/analysis.hpp"

// What pdlb-features prints, and how the library talks to it.

namespace pdlb::kernel {

/// Of the JSON, which users read too. New keys don't change it.
constexpr int analysis_version = 1;
/// Raise it with any change to the format or to what the analysis finds: it names the cache.
constexpr int analysis_revision = 18;

enum class JsonLayout { one_line, indented };

std::string analysis_to_json(const ProgramAnalysis& analysis, JsonLayout layout);
/// Throws Error for text that is damaged or of another version.
ProgramAnalysis analysis_from_json(std::string_view text);

/// An AnalysisRequest that owns its program.
struct BatchEntry {
    ProgramSource program;
    MacroValues macros;
    KernelRewrite rewrite;
};
using Batch = std::vector<BatchEntry>;

/// `pdlb-features --batch` reads a batch, prints this line, and then one line of JSON for each program.
std::string batch_greeting();
/// It is CBOR, since sources need not be UTF-8.
std::string batch_to_text(std::span<const AnalysisRequest> requests);
/// Throws InputError for text that is no batch.
Batch batch_from_text(std::string_view text);

}  // namespace pdlb::kernel
