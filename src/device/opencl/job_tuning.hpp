#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "device/opencl/device_context.hpp"
#include "device/opencl/kernel_variants.hpp"
#include "device/opencl/lane.hpp"

namespace pdlb::device {

/// Chooses the variant for each of one job's launches of one kernel, and reports their times to the kernel's record.
/// It plans for a round of launches at a time, so that most launches take no lock.
class JobTuning {
public:
    /// What to launch in place of the user's launch.
    struct Choice {
        kernel::Variant variant;
        LaneKernel* kernel = nullptr;    ///< Null for the code as it is written.
        const Launch* launch = nullptr;  ///< Null if nothing changes. It lasts until the next choice.
        double operations = 0;           ///< Zero unless the launch is to be timed, for `note`.
        bool is_trial = false;
    };
    using Buffers = std::span<const std::shared_ptr<DeviceBuffer>>;

    /// Null if the job's launches of the kernel are to be made as they are. A guarded kernel keeps its code.
    static std::unique_ptr<JobTuning> start(DeviceContext& device, const Attempt& attempt, KernelVariants& kernel,
                                            Buffers buffers, bool is_guarded, const CompileListener& on_compile);

    JobTuning(DeviceContext& device, const Attempt& attempt, KernelVariants& kernel, const KernelUse& use,
              kernel::Freedom freedom, const CompileListener& on_compile);
    JobTuning(const JobTuning&) = delete;
    JobTuning& operator=(const JobTuning&) = delete;
    ~JobTuning();

    /// The launch's arguments must have been checked.
    Choice choose(const Launch& launch, Buffers buffers, bool is_guarded);
    /// The driver would not make that launch.
    void give_up(const Choice& choice);
    /// Gives the time of a launch that had `operations`, in the order of the launches. None if the device has no clock.
    void note(std::optional<double> seconds);
    /// Once every launch so far has been noted, learns from them, and plans anew for the next.
    void end_round();
    /// After the last round.
    void describe(KernelTime& time, Timing& timing) const;

private:
    kernel::SearchSpace space() const;
    void plan();
    std::optional<TunedKernel::Form> form_of(const kernel::Variant& variant) const;
    bool prepare(const kernel::Variant& variant, kernel::Search& search);
    std::optional<Choice> launch_as(const kernel::Variant& variant, const Launch& launch, Buffers buffers,
                                    bool is_guarded);

    DeviceContext& device_;
    const Attempt& attempt_;
    KernelVariants& kernel_;
    const CompileListener& on_compile_;
    const std::shared_ptr<TunedKernel> shared_;
    const kernel::Freedom freedom_;
    const Launch& reference_;  // The job's largest, by which its size is judged.
    const kernel::LaunchWork work_;
    const kernel::Constants constants_;
    std::uint64_t activities_ended_;  // When this round began.
    std::size_t launches_left_;

    // The plan for this round.
    std::optional<kernel::SizeClass> size_;
    kernel::Variant best_;
    double speedup_ = 0;
    std::deque<kernel::Variant> to_time_;
    std::map<kernel::Variant, LaneKernel*> forms_;  // Null for the code as it is written.
    std::uint64_t busy_lanes_ = 1;
    bool is_on_trial_ = false;
    bool is_waiting_ = false;  // For a compile, or for its price.

    Launch changed_;  // Reused, so that a choice allocates nothing.
    std::vector<kernel::Sample> samples_;
    std::size_t noted_ = 0;
    std::size_t launches_ = 0;  // In this round.
    std::map<kernel::Variant, std::size_t> launched_;
    std::size_t trials_ = 0;
};

}  // namespace pdlb::device
