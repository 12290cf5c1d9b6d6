#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/static_features.hpp"
#include "analysis/work_model.hpp"
#include "base/home.hpp"
#include "job/program.hpp"
#include "job/signature.hpp"

namespace pdlb::core {

/// What pdlb-features found in one kernel.
struct KernelAnalysis {
    KernelSignature signature;
    StaticFeatures features;
    WorkModel work;  ///< See launch_work.hpp.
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
    /// `patience` is how long pdlb-features may take over one program.
    explicit Analyzer(const Home& home, std::chrono::milliseconds patience = std::chrono::seconds(30));

    /// One result, never null, for each program. Those not yet cached share one run of pdlb-features.
    std::vector<std::shared_ptr<const ProgramAnalysis>> analyze(std::span<const ProgramSource* const> programs);

private:
    std::shared_ptr<const ProgramAnalysis> load(const Digest& program) const;
    /// Analyses the first of `programs`, and as many more as one run of pdlb-features survives. Returns how many.
    std::size_t run_helper(std::span<const ProgramSource* const> programs);

    DiskCache disk_;
    std::chrono::milliseconds patience_;
    std::map<Digest, std::shared_ptr<const ProgramAnalysis>> known_;
};

}  // namespace pdlb::core
