#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "device/opencl/lane_kernel.hpp"
#include "kernel/analysis/bounds_prover.hpp"
#include "kernel/analysis/program_guards.hpp"

namespace pdlb::device {

/// The forms in which one lane can launch a kernel: as it is written, with guards where a launch needs them, or tuned.
class KernelVariants {
public:
    /// Builds a program, and gives the kernel that has this signature.
    using Build = std::function<std::unique_ptr<LaneKernel>(const ProgramSource&, const KernelSignature&)>;

    struct Guarded {
        const kernel::GuardedKernel& code;
        kernel::ProgramGuards::Variant variant;
        std::size_t max_group_size = 0;  ///< In a work-group.
        std::unique_ptr<LaneKernel> kernel;
    };

    /// With no `guards`, every launch counts as proven. `on_compile` is the lane's.
    KernelVariants(std::unique_ptr<LaneKernel> written, std::shared_ptr<kernel::ProgramGuards> guards, Build build,
                   const CompileListener& on_compile);

    LaneKernel& written() const { return *written_; }
    const KernelSignature& signature() const { return written_->signature(); }

    /// The kernel to make these launches with, whose arguments have been checked. It is built if need be. Null for the
    /// one that was written. Throws Unguardable.
    const Guarded* guarded_for(std::span<const Launch> launches, const JobSpec& job);

    /// The kernel's tuned form in a program from ProgramVariants, which is built already.
    LaneKernel& tuned_form(const ProgramSource& source);
    /// The last answer is kept, since most launches are like the one before.
    const kernel::LaunchWork& work_of(const kernel::KernelAnalysis& analysis, const Launch& launch);

    std::shared_ptr<TunedKernel> tuned;  ///< Null until a job tunes the kernel.
    bool skips_stray_pixels = false;     ///< A write outside an image is left out, and is no failure.

private:
    void rewrite();
    const Guarded& build(std::size_t items);

    const std::unique_ptr<LaneKernel> written_;
    const std::shared_ptr<kernel::ProgramGuards> guards_;
    const Build build_;
    const CompileListener& on_compile_;
    std::optional<kernel::BoundsProver> whole_prover_;
    const kernel::GuardedKernel* code_ = nullptr;
    std::optional<kernel::BoundsProver> site_prover_;
    std::vector<kernel::SiteId> unproven_;
    std::optional<Guarded> guarded_;
    std::string why_unguardable_;  // If it cannot be rewritten.
    std::map<Digest, std::unique_ptr<LaneKernel>> tuned_forms_;
    Launch last_launch_;
    kernel::LaunchWork last_work_;
};

}  // namespace pdlb::device
