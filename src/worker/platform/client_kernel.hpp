#pragma once

#include <cmath>
#include <memory>
#include <string>

#include "device/opencl/job_guards.hpp"
#include "device/opencl/job_tuning.hpp"
#include "device/opencl/launch_times.hpp"
#include "worker/platform/program_builder.hpp"
#include "worker/platform/session_memory.hpp"
#include "worker/service/worker_messages.hpp"

namespace pdlb::worker::platform {

/// One session's launches of one kernel, with the guards and the tuning that a job's launches get. To those it is a job
/// whose buffers are the kernel's arguments.
///
/// No launch is known beforehand, so tuning goes by rounds, each of which expects launches like the earlier ones.
class ClientKernel : public std::enable_shared_from_this<ClientKernel> {
public:
    /// Throws cl::Error if the program has no such kernel.
    ClientKernel(std::shared_ptr<const ClientProgram> program, const std::string& name,
                 const service::ServeClient& client, Stream& stream, SessionMemory& memory);

    const ClientProgram& program() const { return *program_; }
    const KernelFacts& facts() const { return facts_; }
    /// As it is written.
    cl::Kernel& handle() { return plain_; }

    /// Queues the launch, and calls `on_time`, unless it is empty, when that has ended. If the launch needs more
    /// isolation than the session `has`, it queues nothing, and gives that. Throws Refusal or cl::Error if the driver
    /// refuses it.
    std::optional<service::Isolation> launch(const Launch& call, service::Isolation has, const Stream::OnTime& on_time);
    /// Whether it has had a launch with no guards that may stray.
    bool is_unguarded() const { return !variants_ || guards_.is_unguarded(); }
    bool has_reports() const { return variants_ && guards_.has_guarded(variants_); }
    /// Queues the downloads of the guards' reports.
    void fetch_reports();
    /// Once they have arrived: throws Error if an access has strayed.
    void check_reports() { guards_.check(); }

    /// Once the stream has drained: adds its work, its times and its warnings.
    void add_to(service::Usage& usage);

private:
    void describe_parameters();
    void take_arguments(const Launch& call);
    void bind_others(cl::Kernel& kernel, const Launch& call);
    void launch_plainly(const Launch& call, cl::Event* event);
    void launch_variant(const Launch& call, const device::JobTuning::Choice& choice,
                        std::optional<device::JobGuards::GuardedLaunch>& guarded, cl::Event* event);
    void begin_round(bool is_guarded);
    void end_round();
    bool is_worth_timing() const;
    bool may_be_endless();

    const std::shared_ptr<const ClientProgram> program_;
    const bool is_known_;
    Stream& stream_;
    SessionMemory& memory_;
    device::DeviceContext& device_;
    const device::CompileListener on_compile_ = [](bool) {};
    std::shared_ptr<device::KernelVariants> variants_;  // Null if nothing is proven of it.
    cl::Kernel plain_;
    KernelFacts facts_;
    const kernel::KernelAnalysis* counted_ = nullptr;  // Null unless the length of each loop follows from the launch.
    std::vector<double> largest_numbers_;              // Of the launches that were found to end in time.

    JobSpec job_;
    JobProfile round_profile_;
    device::Attempt attempt_{&job_, &round_profile_};
    device::JobGuards guards_;
    job::Launch launch_;                                          // Reused, so that a launch allocates little.
    std::vector<std::shared_ptr<device::DeviceBuffer>> buffers_;  // By argument, while it is launched.
    std::map<Sampler, cl::Sampler> samplers_;

    KernelUse use_;
    std::unique_ptr<device::JobTuning> tuning_;
    std::size_t launches_left_in_round_ = 0;
    std::size_t times_due_to_tuning_ = 0;
    KernelTime time_;
    device::LaunchTimes times_;
    double last_s_ = HUGE_VAL;
};

}  // namespace pdlb::worker::platform
