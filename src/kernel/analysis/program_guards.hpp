#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

/// Makes the guarded kernels of one program, as one kind of device compiles it. Safe from any thread.
class ProgramGuards {
public:
    /// A guarded kernel that checks some of its sites.
    struct Variant {
        std::vector<bool> checks;  ///< By SiteId.
        std::shared_ptr<const ProgramSource> source;

        bool covers(std::span<const SiteId> sites) const;
    };

    /// `source` is the text that `analysis` is about. It `is_proven` if the driver surely reads it in the same way.
    ProgramGuards(std::shared_ptr<const ProgramSource> source, std::shared_ptr<const ProgramAnalysis> analysis,
                  bool is_proven, MacroValues macros, Home home);

    /// Null if no launch of the kernel can be proven in bounds as it is.
    const BoundsModel* model_of(std::string_view kernel) const;
    /// The first call for a kernel may run pdlb-features. The result lasts as long as this. Throws Unguardable.
    const GuardedKernel& guarded(const std::string& kernel);
    /// A variant that checks at least these sites. It checks all that the one before did, and the third checks every
    /// site, so a kernel has at most three variants.
    Variant variant_for(const std::string& kernel, std::span<const SiteId> sites);

private:
    struct Entry {
        std::shared_ptr<const ProgramAnalysis> answer;
        Variant variant;
        unsigned variants = 0;
    };

    const std::shared_ptr<const ProgramSource> source_;
    const std::shared_ptr<const ProgramAnalysis> analysis_;
    const bool is_proven_;
    const MacroValues macros_;
    const Home home_;
    std::mutex mutex_;
    std::map<std::string, Entry> entries_;
};

}  // namespace pdlb::kernel
