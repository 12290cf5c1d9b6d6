#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "job/job.hpp"
#include "kernel/analysis/program_guards.hpp"
#include "kernel/tuning/program_variants.hpp"
#include "runtime/device_macros.hpp"

namespace pdlb::runtime {

/// A program as one device compiles it.
struct DeviceProgram {
    std::shared_ptr<const ProgramSource> source;  ///< What the driver is given. Null if the device is not to run it.
    std::shared_ptr<const kernel::ProgramAnalysis> analysis;  ///< To predict from, whether or not it is a proof.
    std::vector<const KernelSignature*> signatures;           ///< Those that are proven of `source`.
    std::shared_ptr<kernel::ProgramGuards> guards;
    std::shared_ptr<const kernel::ProgramVariants> variants;  ///< Null unless it is proven, and so may be tuned.

    bool is_proven() const { return !signatures.empty(); }
    /// What to build first for a job.
    const std::shared_ptr<const ProgramSource>& source_for(const JobSpec& job) const {
        return job.tune && variants ? variants->first() : source;
    }
    /// Null if nothing is proven of the kernel.
    const KernelSignature* signature_of(std::string_view kernel) const;
};

/// By device.
using KnownProgram = std::vector<DeviceProgram>;

/// Finds, for each device, the one text of a program that is both analysed and compiled. Safe from any thread.
class ProgramCatalog {
public:
    ProgramCatalog(const std::vector<DeviceInfo>& devices, const Home& home, const MacroProbe& probe);

    /// One result for each program. Those that are new share the runs of pdlb-features.
    std::vector<std::shared_ptr<const KnownProgram>> find(
        std::span<const std::shared_ptr<const ProgramSource>> programs);

private:
    struct Pending;

    void analyze(std::span<Pending> programs);
    bool learn_macros(Pending& program);

    const std::vector<DeviceInfo> devices_;
    const Home home_;
    std::mutex mutex_;
    kernel::Analyzer analyzer_;
    std::vector<DeviceMacros> macros_;
    std::map<Digest, std::shared_ptr<const KnownProgram>> known_;
};

}  // namespace pdlb::runtime
