#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <optional>

#include "device/opencl/kernel_variants.hpp"
#include "device/opencl/lane.hpp"
#include "device/opencl/transfer_queue.hpp"

namespace pdlb::device {

/// Keeps one job's launches within its buffers, and reads what its guarded kernels report.
class JobGuards {
public:
    /// A launch as a guarded kernel takes it. Its last argument is the report, which has the index after the job's own
    /// buffers.
    struct GuardedLaunch {
        LaneKernel& kernel;
        Launch launch;
        const cl::Buffer& report;
    };

    /// Makes a buffer of zeros for a report.
    using Zeroed = std::function<std::shared_ptr<DeviceBuffer>(std::size_t)>;

    JobGuards(Attempt& attempt, Zeroed zeroed, TransferQueue& transfers)
        : attempt_(attempt), job_(*attempt.job), zeroed_(std::move(zeroed)), transfers_(transfers) {}

    /// Builds what these launches need. Their arguments must have been checked. Null if they are to be made as they
    /// are.
    const KernelVariants::Guarded* prepare(const std::shared_ptr<KernelVariants>& kernel,
                                           std::span<const Launch> launches);
    /// Whether all that were prepared for are proven in bounds.
    bool is_in_bounds() const { return reports_.empty() && !is_unguarded_; }
    /// Whether any of those launches of this kernel needs guards.
    bool has_guarded(const std::shared_ptr<KernelVariants>& kernel) const {
        return std::ranges::count(reports_, kernel, &Report::kernel) > 0;
    }
    /// Whether some launch may stray, and has no guards.
    bool is_unguarded() const { return is_unguarded_; }
    /// Puts the reports on the device, where they can share a transfer with the job's buffers.
    void load();
    /// None if the launch is to be made as it is.
    std::optional<GuardedLaunch> guard(const std::shared_ptr<KernelVariants>& kernel, const Launch& launch);

    /// Queues the reports' downloads.
    void fetch();
    /// Once those are complete: adds the attempt's warnings, and throws Error if an access has strayed.
    void check();

private:
    struct Report {
        std::shared_ptr<KernelVariants> kernel;
        const kernel::GuardedKernel& code;
        std::shared_ptr<DeviceBuffer> buffer;
        std::array<kernel::StrayRecord, 2 * kernel::stray_records_of_each_kind> records{};
    };

    void warn(std::string text);

    Attempt& attempt_;
    const JobSpec& job_;
    Zeroed zeroed_;
    TransferQueue& transfers_;
    std::list<Report> reports_;
    bool is_unguarded_ = false;
};

}  // namespace pdlb::device
