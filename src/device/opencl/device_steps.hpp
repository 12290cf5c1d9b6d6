#pragma once

#include <memory>
#include <vector>

#include "device/opencl/job_buffers.hpp"
#include "device/opencl/job_guards.hpp"
#include "device/opencl/job_images.hpp"
#include "device/opencl/job_tuning.hpp"
#include "device/opencl/launch_times.hpp"
#include "device/opencl/variable_check.hpp"
#include "job/step_checks.hpp"

namespace pdlb::device {

/// Carries out one job's steps on a lane's queue, and times its kernels.
class DeviceSteps final : public StepRunner {
public:
    using FindKernel = std::function<std::shared_ptr<KernelVariants>(const std::string&)>;

    DeviceSteps(DeviceContext& device, TransferQueue& transfers, JobBuffers& buffers, Attempt& attempt,
                FindKernel find_kernel, VariableCheck& variables, JobGuards& guards, const CompileListener& on_compile)
        : device_(device),
          transfers_(transfers),
          job_buffers_(buffers),
          buffers_(buffers.buffers),
          attempt_(attempt),
          job_(*attempt.job),
          launches_left_(attempt.profile->launches),
          find_kernel_(std::move(find_kernel)),
          variables_(variables),
          guards_(guards),
          on_compile_(on_compile),
          timing_(attempt.timing),
          checks_(job_),
          images_(device, job_, buffers_),
          is_long_run_(launches_left_ > launches_in_short_run && !timing_.batched),
          launching_(device.gate, std::defer_lock) {}

    void launch(const Launch& launch) override;
    void fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern) override;
    void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
              std::size_t size) override;
    void swap(BufferIndex first, BufferIndex second) override;
    void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) override;
    void write(BufferIndex buffer, std::size_t offset, std::span<const std::byte> in) override;
    void call(const std::function<void(const NativeHandles&)>& code) override;
    bool is_tracing() const override { return false; }
    bool works_in_place() const override { return device_.info.shares_host_memory; }
    bool lies_at(BufferIndex buffer, const std::byte* address) const override {
        return device_.is_pocl_cpu && buffers_.at(buffer)->host() == address;
    }

    /// Queues the job's steps.
    void run();
    /// Waits for them, and puts the kernels' times into the timing.
    void wait_and_time();
    /// Whether the user's own code has run, which cannot be taken back.
    bool has_called() const { return has_called_; }

private:
    static constexpr std::size_t launches_in_short_run = 6;

    struct KernelClock {
        std::shared_ptr<KernelVariants> kernel;
        std::unique_ptr<JobTuning> tuning;  ///< Null if the kernel is not tuned.
        std::size_t launches = 0;
        LaunchTimes times;
    };

    struct TimedLaunch {
        std::size_t clock = 0;
        bool is_sample = false;
        bool is_for_tuning = false;
        cl::Event event;
    };

    void enqueue(std::size_t index, const Launch& written, const JobTuning::Choice& choice,
                 std::optional<JobGuards::GuardedLaunch>& guarded);
    void stop_launching();
    std::size_t clock_for(const std::string& kernel);
    void limit_queue_depth();
    void end_tuning_round();
    KernelTime describe(const KernelClock& clock, double seconds);
    void wait_for_launches(std::size_t count);

    DeviceContext& device_;
    TransferQueue& transfers_;
    JobBuffers& job_buffers_;
    std::vector<std::shared_ptr<DeviceBuffer>>& buffers_;
    const Attempt& attempt_;
    const JobSpec& job_;
    std::size_t launches_left_;
    FindKernel find_kernel_;
    VariableCheck& variables_;
    JobGuards& guards_;
    const CompileListener& on_compile_;
    Timing& timing_;
    StepChecks checks_;
    JobImages images_;
    std::vector<KernelClock> clocks_;
    std::vector<TimedLaunch> timed_;
    std::size_t commands_ = 0;
    std::size_t timed_before_last_round_ = 0;
    const bool is_long_run_;
    std::unique_lock<DriverGate> launching_;
    bool has_called_ = false;
    bool has_real_clock_ = false;  // Some launch's times have shown it.
    double start_s_ = 0;
};

}  // namespace pdlb::device
