#pragma once

#include "device/opencl/discovery.hpp"
#include "runtime/executor.hpp"

namespace pdlb::runtime {

/// Runs jobs on threads of this process. It cannot stop a kernel, and a kernel that crashes ends the process.
class LocalExecutor final : public Executor {
public:
    /// Throws as `devices` would. The devices open in the background.
    explicit LocalExecutor(ExecutorOptions options);
    /// `discovered` are all the machine's devices.
    LocalExecutor(ExecutorOptions options, std::vector<device::FoundDevice> discovered);
    ~LocalExecutor() override;

    /// The machine's usable devices, without opening any.
    static std::vector<DeviceInfo> list_devices();

    const std::vector<DeviceInfo>& devices() override;
    bool wait_until_open() override;
    std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override;
    bool may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                   std::size_t position) override;
    bool wait_for_room(double seconds) override;
    JobHandles submit(std::vector<Submission> jobs) override;
    void release(const std::vector<Release>& jobs) override;
    std::size_t cancel(const JobHandles& jobs) override;
    void cancel_all() override;
    void abort() override { cancel_all(); }
    std::vector<bool> withdraw(const std::vector<JobHandles>& groups) override;
    void refresh_estimates() override;
    void wait_all() override;
    /// The process may then exit without waiting for the devices to close, or to finish opening.
    void close() override;
    /// Likewise, but true if a variant's compile goes on in this process. `close` then waits for it.
    bool close_early();

    /// For a program that has search folders: every path at which a header, or the lack of one, decides what a device
    /// compiles. None if that is not known. It waits for the program's analysis.
    std::optional<HeaderPaths> header_paths(const std::shared_ptr<const ProgramSource>& program);
    /// Measures the MachineProperties that need an idle machine, for later executors.
    void measure_machine();
    /// Frees the device memory that is kept only for later jobs to reuse.
    void free_spare_memory();
    /// For a new owner, once no job is unfinished: a warning that has been given may be given again.
    void forget_warnings();

    /// Predicts and places jobs, and runs none. Each outcome is `planned`, with its device and its times from zero on
    /// a simulated clock, or else `failed` or `skipped`. Only `job` and `after_in_batch` are looked at.
    std::vector<Outcome> plan(std::vector<Submission> jobs);
    /// Likewise for the devices of an earlier executor, without OpenCL.
    static std::vector<Outcome> plan_for(const std::vector<DeviceInfo>& devices, const ExecutorOptions& options,
                                         std::vector<Submission> jobs);

private:
    class State;
    std::unique_ptr<State> state_;
};

}  // namespace pdlb::runtime
