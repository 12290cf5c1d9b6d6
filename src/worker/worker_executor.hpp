#pragma once

#include <map>
#include <mutex>

#include "worker/worker_options.hpp"

namespace pdlb::worker {

class Supervisor;

/// Runs jobs in a pdlb-worker process, so that a job which crashes or passes its timeout fails alone. This process
/// never touches OpenCL. A job must be a file job, or else have all its data in memory and no `deliver`. Its host steps
/// run here, and get no NativeHandles.
class WorkerExecutor final : public runtime::Executor {
public:
    /// Throws Error if pdlb-worker is missing. The worker starts in the background, and jobs may be submitted
    /// meanwhile.
    explicit WorkerExecutor(WorkerOptions options);
    /// Without `close`, it cancels all jobs.
    ~WorkerExecutor() override;

    /// The devices that a worker would use, found in a process of their own. Throws InputError if there are none.
    static std::vector<DeviceInfo> list_devices(const runtime::ExecutorOptions& options);

    const std::vector<DeviceInfo>& devices() override;
    bool wait_until_open() override;
    std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override;
    bool may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                   std::size_t position) override;
    bool wait_for_room(double seconds) override;
    runtime::JobHandles submit(std::vector<runtime::Submission> jobs) override;
    void release(const std::vector<runtime::Release>& jobs) override;
    std::size_t cancel(const runtime::JobHandles& jobs) override;
    void cancel_all() override;
    /// No worker is left when it returns. The next job starts one.
    void abort() override;
    std::vector<bool> withdraw(const std::vector<runtime::JobHandles>& groups) override;
    void refresh_estimates() override;
    void wait_all() override;
    void close() override;

    WorkerStatus status();
    /// Begins `close`, once no job is unfinished. The status is `closed` when the workers have gone.
    void dismiss();

private:
    std::unique_ptr<Supervisor> supervisor_;
    std::mutex mutex_;
    std::map<Digest, bool> writes_;  // The answers of `may_write`.
};

}  // namespace pdlb::worker
