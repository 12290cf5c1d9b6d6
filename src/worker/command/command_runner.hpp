#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "worker/command/command_process.hpp"
#include "worker/service/service_client.hpp"
#include "worker/worker_options.hpp"

namespace pdlb::worker {

/// In a command's error, what comes before the end of its stderr.
constexpr std::string_view stderr_quote_mark = ". Its stderr ends:\n";

/// Runs a WorkerExecutor's commands, when and where a service says: the resident one if that runs and the options are
/// its own, or else one for this executor. It has no thread: the executor's loop steps it, under the executor's lock.
class CommandRunner {
public:
    explicit CommandRunner(const WorkerOptions& options) : options_(options) {}

    /// Finds or starts the service, which `add` would do too. `devices` or `refusal` is set by a later `step`.
    void open();
    /// The service's devices that the options allow. Empty until they are known.
    const std::vector<DeviceInfo>& devices() const { return devices_; }
    const std::optional<service::Refusal>& refusal() const { return refusal_; }

    /// For a job that is ready. `submission` must last until it has ended, or is removed.
    void add(runtime::JobId job, const runtime::Submission& submission, std::vector<runtime::JobId> planned_after = {});
    bool is_waiting(runtime::JobId job) const;
    /// Forgets a job that is waiting. Any other is left as it is.
    void remove(runtime::JobId job);
    /// Ends the jobs that are waiting.
    void end_waiting(Status status, const std::string& error);
    /// Likewise, and stops those that run. They end within a second.
    void abort();
    bool is_idle() const { return jobs_.empty(); }
    /// Lets the service go, and waits for one of its own.
    void close() { service_.reset(); }

    /// `numbering` is the list by which outcomes name devices. No command starts while it is empty.
    void watch(Poller& poller, const std::vector<DeviceInfo>& numbering);
    void step(const Poller& poller, const std::vector<DeviceInfo>& numbering);
    std::vector<std::pair<runtime::JobId, Outcome>> take_ends() { return std::exchange(ends_, {}); }
    std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

private:
    struct Job {
        const runtime::Submission* submission = nullptr;
        std::vector<runtime::JobId> planned_after;
        service::RequestId request = 0;  // Zero unless the service has it.
        unsigned attempts = 0;
        Outcome outcome;  // Of the attempt under way.
        std::unique_ptr<CommandProcess> process;
        double stopped_at_s = HUGE_VAL;
        bool has_started = false;  // This attempt.
    };

    void listen(const std::vector<DeviceInfo>& numbering);
    void handle(service::Welcome welcome);
    void lose_service(const std::string& reason);
    void send_requests(const std::vector<DeviceInfo>& numbering);
    void start(runtime::JobId id, const service::Start& start, const std::vector<DeviceInfo>& numbering);
    void note_exit(runtime::JobId id);
    void conclude(runtime::JobId id, service::Report report);
    void end(runtime::JobId id, Outcome outcome);
    void renumber(Outcome& outcome, const std::vector<DeviceInfo>& numbering) const;
    std::optional<runtime::JobId> job_of(service::RequestId request) const;

    const WorkerOptions& options_;
    const std::vector<std::string> environment_ = this_environment();
    std::unique_ptr<service::ServiceClient> service_;
    std::vector<DeviceInfo> devices_;
    std::optional<service::Refusal> refusal_;
    unsigned services_lost_ = 0;
    std::map<runtime::JobId, Job> jobs_;
    std::vector<runtime::JobId> unsent_;
    std::vector<runtime::JobId> running_;
    std::map<service::RequestId, runtime::JobId> requests_;
    service::RequestId next_request_ = 1;
    std::vector<std::pair<runtime::JobId, Outcome>> ends_;
    std::vector<std::string> warnings_;
};

}  // namespace pdlb::worker
