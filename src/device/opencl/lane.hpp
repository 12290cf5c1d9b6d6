#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "device/opencl/device.hpp"
#include "device/opencl/host_block.hpp"
#include "job/outcome.hpp"
#include "job/profile.hpp"
#include "job/signature.hpp"
#include "kernel/rewrite/fusion.hpp"

namespace pdlb::kernel {
class ProgramGuards;
class ProgramVariants;
}  // namespace pdlb::kernel

namespace pdlb::device {

/// What a job is to deliver, in host memory that does not depend on its lane.
struct HostResults {
    std::vector<std::span<const std::byte>> outputs;
    std::vector<std::shared_ptr<const void>> owners;
};

/// One try at running one job on one device.
struct Attempt {
    enum class End {
        done,
        failed,
        refused,        ///< This device cannot take the job. Nothing has changed, so another may try.
        out_of_memory,  ///< Likewise, but it may succeed with the device to itself.
        device_lost,
        unguardable,  ///< It `requires_guards`, and a launch that needs them cannot have them.
    };

    const JobSpec* job = nullptr;
    const JobProfile* profile = nullptr;
    /// The job's program as this device is to compile it. Null for the job's own.
    const ProgramSource* program = nullptr;
    std::shared_ptr<const ProgramSource> instance;  ///< Owns `program`, if that is for this attempt alone.
    /// Proven of that text's kernels. The driver is asked for any that is missing.
    std::span<const KernelSignature* const> signatures;
    std::span<const std::string> variable_users;    ///< The kernels that use program-scope variables.
    std::shared_ptr<kernel::ProgramGuards> guards;  ///< Null if its kernels are trusted to stay in bounds.
    bool requires_guards = false;
    std::shared_ptr<const kernel::ProgramVariants> variants;  ///< Null if its kernels are not to be tuned.
    bool has_first_forms = false;                             ///< `program` is `variants->first()`.
    /// Its launches are so short that it takes a queue with no profiling. It is also `untimed`, and tries no variants.
    bool is_launch_bound = false;
    bool has_long_kernels = false;  ///< By its estimate.
    double timeout_s = 0;           ///< After which the job is stopped. Zero for none.
    /// If its launch may be fused with others of its batch.
    std::shared_ptr<const kernel::Fusion> fusion;

    /// By BufferIndex, or empty: contents that were decoded beforehand, which the lane takes in place of their sources.
    std::vector<std::unique_ptr<HostBlock>> decoded;

    End end = End::done;
    std::string error;
    std::vector<std::string> warnings;
    Timing timing;
    /// The final contents, by BufferIndex, of the buffers that are published.
    std::vector<std::shared_ptr<DeviceBuffer>> published;
    HostResults results;

    const ProgramSource& source() const { return program != nullptr ? *program : *job->program; }
    /// Records the exception that is being handled as its end.
    void end_by_exception();
};

/// Puts a source's contents on the lane's device, and returns when they are there.
using Upload = std::function<std::shared_ptr<DeviceBuffer>(const Source&)>;
/// The device's single copy of a buffer's shared contents, which `Upload` makes if there is none.
using SharedLookup = std::function<std::shared_ptr<DeviceBuffer>(const BufferSpec&, const Upload&)>;

class LaneTools;

/// Runs jobs on a device, with a queue, kernel objects and pinned memory of its own. For one thread at a time.
class Lane {
public:
    /// Throws Error if the driver gives no queue. `extra` numbers, from 1, the lanes beyond the device's own.
    Lane(Device& device, SharedLookup shared, unsigned extra = 0);
    ~Lane();

    /// Pins its memory now and not on first use.
    void pin(std::size_t slots = SIZE_MAX);
    /// Runs one job, or a batch that shares one wait. Whatever happens is recorded in the attempts, and the device is
    /// done with the jobs' memory on return. The results are left for the caller to deliver.
    void run(
        std::span<Attempt> attempts, CompileListener on_compile = [](bool) {});

private:
    std::unique_ptr<LaneTools> tools_;
    bool is_pinned_ = false;
};

}  // namespace pdlb::device
