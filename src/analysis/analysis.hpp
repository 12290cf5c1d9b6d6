#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/home.hpp"
#include "job/program.hpp"
#include "job/signature.hpp"

namespace pdlb::core {

/// What pdlb-features found in one kernel.
struct KernelAnalysis {
    KernelSignature signature;
};

struct ProgramAnalysis {
    std::vector<KernelAnalysis> kernels;
    /// Why there are no kernels, if pdlb-features is missing or rejected the program. The driver may still accept it.
    std::string error;

    const KernelAnalysis* find(std::string_view kernel) const;
};

/// Gets analyses from pdlb-features, a program of its own, since Clang in this process would crash PoCL.
/// Results are cached by content, in memory and on disk. For one thread at a time.
class Analyzer {
public:
    explicit Analyzer(const Home& home);
    ~Analyzer();

    /// One result, never null, for each program. Those not yet cached share one run of pdlb-features.
    std::vector<std::shared_ptr<const ProgramAnalysis>> analyze(std::span<const ProgramSource* const> programs);
};

}  // namespace pdlb::core
