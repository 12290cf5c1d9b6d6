#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kernel/tuning/variant.hpp"

namespace pdlb::kernel {

/// Makes the texts of the tuned kernels of one program, as one device compiles it. Safe from any thread.
class ProgramVariants {
public:
    /// `analysis` must be proven of `source`.
    ProgramVariants(std::shared_ptr<const ProgramSource> source, std::shared_ptr<const ProgramAnalysis> analysis,
                    MacroValues macros, const DeviceInfo& device, Home home);

    const ProgramSource& written() const { return *source_; }
    const KernelAnalysis* find(std::string_view kernel) const { return analysis_->find(kernel); }
    /// The program with each kernel that `is_restricted_at_once` in both forms. It is the one as written if there is
    /// none.
    const std::shared_ptr<const ProgramSource>& first() const { return first_; }

    enum class Effort { cached_only, any };
    /// A program with the kernel in that form. Coarsening takes a run of pdlb-features, unless it is cached. Null if
    /// the form cannot be made with that effort.
    std::shared_ptr<const ProgramSource> source_of(const KernelSignature& kernel, const KernelCode& code,
                                                   const Constants& constants, Effort effort) const;

    /// Whether pdlb-features has said that it cannot make that form.
    bool is_refused(const KernelSignature& kernel, const KernelCode& code) const;

    /// The name of a kernel's tuned form in any of these programs. It takes the same arguments.
    static std::string name_of(const KernelSignature& kernel) { return std::string(prefix) + kernel.name; }
    static constexpr std::string_view prefix = "pdlb_tuned_";

private:
    const std::shared_ptr<const ProgramSource> source_;
    const std::shared_ptr<const ProgramAnalysis> analysis_;
    const MacroValues macros_;
    const Home home_;
    std::shared_ptr<const ProgramSource> first_;
};

}  // namespace pdlb::kernel
