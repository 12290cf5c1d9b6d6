#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "job/job.hpp"
#include "job/signature.hpp"
#include "kernel/analysis/bounds_model.hpp"

namespace pdlb::kernel {

/// A launch whose arguments have been checked, with all that decides where it may reach.
struct LaunchToProve {
    const Launch& launch;
    Extent local;  ///< What it really runs with. No dimensions if the driver chooses.
    const KernelSignature& signature;
    const JobSpec& job;

    /// Of the buffer or the local memory that is passed there. Zero for anything else.
    std::size_t bytes_at(std::size_t position) const;
};

/// Proves a kernel's accesses in bounds for one launch after another, by abstract interpretation on intervals.
/// A proof is for ranges of the launch's numbers, which grow while it holds. So of a job's thousands of launches, most
/// cost only a comparison. For one thread at a time.
class BoundsProver {
public:
    /// `model` must outlive it.
    explicit BoundsProver(const BoundsModel& model);

    /// The sites that may stray, in order. They are valid until the next call.
    std::span<const SiteId> unproven_sites(const LaunchToProve& launch);

private:
    /// A node that comes from the launch.
    struct Input {
        RangeId id = 0;
        RangeOp op = RangeOp::argument;
        std::uint8_t width = 0;
        std::size_t number = 0;
        std::size_t offset = 0;
        Range covered;  ///< `unproven_` holds for these values.
    };

    void read_inputs(const LaunchToProve& launch);
    void prove_given();
    bool grow_proof();
    void prove();
    bool evaluate(RangeId first, bool widens);
    void find_unproven();

    const BoundsModel& model_;
    std::vector<Input> inputs_;  // Those of the arguments come first, and then those of the extents.
    std::size_t argument_inputs_ = 0;
    RangeId first_loop_;
    std::vector<Range> given_;                      // By position in `inputs_`.
    std::optional<std::array<Extent, 3>> extents_;  // The global, local and offset ones that `given_` is from.
    std::vector<Range> ranges_;                     // By node.
    std::vector<SiteId> unproven_;
    // A direct-mapped cache of the inputs of launches that took a proof, since jobs and loops repeat them.
    std::vector<Digest> proven_;
    std::size_t proofs_ = 0;
    bool has_answer_ = false;
    unsigned credit_;  // For tries to grow.
};

}  // namespace pdlb::kernel
