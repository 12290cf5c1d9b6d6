#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "job/program.hpp"
#include "job/signature.hpp"
#include "kernel/analysis/guarded_kernel.hpp"
#include "kernel/analysis/static_features.hpp"
#include "kernel/analysis/tuning_facts.hpp"
#include "kernel/analysis/work_model.hpp"
#include "support/home.hpp"

namespace pdlb::kernel {

/// What pdlb-features found in one kernel.
struct KernelAnalysis {
    KernelSignature signature;
    StaticFeatures features;
    WorkModel work;                     ///< See launch_work.hpp.
    std::optional<BoundsModel> bounds;  ///< None if no launch can be proven in bounds.
    TuningFacts tuning;
    std::optional<WorkModel> restricted_work;  ///< With `restrict` on its buffers, if it is bound by aliasing.
};

struct ProgramAnalysis {
    std::vector<KernelAnalysis> kernels;
    /// Why there are no kernels, if pdlb-features is missing or rejected the program. The driver may still accept it.
    std::string error;
    bool lacks_analyzer = false;  ///< The error is that pdlb-features cannot be started.
    /// The compiler's macros that the program depends on, and that the request did not give. Clang's own stood in.
    std::vector<std::string> unknown_macros;
    /// What was analysed, if that is not the program's own text: its conditionals are decided and its includes read.
    /// Or the whole answer, if a coarsened kernel or a program in phases was asked for and can be made.
    std::optional<std::string> text;
    /// Once no macro is unknown: whether the signatures hold for what a driver makes of that text. If not, they are
    /// only good enough to predict from.
    bool is_proof = false;
    bool has_variables = false;               ///< Its kernels may write program-scope variables.
    std::vector<std::string> variable_users;  ///< The kernels that may read or write such a variable.
    HeaderPaths header_paths;
    std::optional<GuardedKernel> guarded;  ///< The whole answer, if a guarded kernel was asked for and can be made.

    const KernelAnalysis* find(std::string_view kernel) const;
};

/// Asks for one kernel in another form, in place of its program's analysis.
struct KernelRewrite {
    std::string kernel;
    unsigned axis = 0;
    unsigned factor = 1;        ///< Above 1, the kernel is coarsened along `axis`. Otherwise it is guarded.
    bool is_in_phases = false;  ///< Asks instead for the whole program, with its barriers as PoCL needs them.
};

struct AnalysisRequest {
    const ProgramSource* program = nullptr;
    MacroValues macros;     ///< Of the device's compiler.
    KernelRewrite rewrite;  ///< With no kernel, for the analysis.

    Digest key() const;
};

/// Gets analyses from pdlb-features, a program of its own, since Clang in this process would crash PoCL.
/// Results are cached by content, in memory and on disk. For one thread at a time.
class Analyzer {
public:
    /// `timeout` is how long pdlb-features may take for one program.
    explicit Analyzer(const Home& home, std::chrono::milliseconds timeout = std::chrono::seconds(30));

    /// One result, never null, for each request. Those not yet cached share one run of pdlb-features.
    std::vector<std::shared_ptr<const ProgramAnalysis>> analyze(std::span<const AnalysisRequest> requests);
    /// Likewise, for a generic device.
    std::vector<std::shared_ptr<const ProgramAnalysis>> analyze(std::span<const ProgramSource* const> programs);
    /// The answer that is on the disk, or null.
    std::shared_ptr<const ProgramAnalysis> load(const Digest& key) const;

private:
    /// Answers the first of `requests`, and as many more as one run of pdlb-features survives. Returns how many.
    std::size_t run_helper(std::span<const AnalysisRequest> requests);

    DiskCache disk_;
    std::chrono::milliseconds timeout_;
    std::map<Digest, std::shared_ptr<const ProgramAnalysis>> known_;
};

}  // namespace pdlb::kernel
