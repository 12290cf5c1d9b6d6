#pragma once

#include <list>
#include <map>
#include <mutex>
#include <unordered_map>

#include "runtime/local_executor.hpp"
#include "worker/client_memory.hpp"

namespace pdlb::worker {

/// Turns one client's requests into jobs, and keeps what later requests name. `build` is for one thread at a time.
class RequestReader {
public:
    /// Sends a CommandRequest, and waits for its answer.
    using CommandSource = std::function<Commands(const CommandRequest&)>;
    /// Completes the message of a job's end, and keeps what the job leaves for later ones.
    using Finisher = std::function<void(JobEnd&, runtime::LocalExecutor&)>;

    struct Built {
        JobSpec job;
        Finisher finish;
    };

    /// The memory must outlive this, and this its jobs.
    RequestReader(const ClientMemory& memory, SessionOptions options, CommandSource next_commands)
        : memory_(memory), options_(options), next_commands_(std::move(next_commands)) {}

    Built build(JobRequest& request);
    void release(const DataRelease& released);

private:
    struct StepJobState;

    Built build(runtime::JobId id, StepJobRequest request);
    Built build(runtime::JobId id, FileJobRequest request);
    template <class Kept, class Value>
    std::shared_ptr<Kept> cached(Cached<Value>& given, const auto& keep);
    BufferSpec buffer_of(BufferRequest request, BufferIndex index, StepJobState& state);
    Digest run_command(const Command& command, StepRunner& runner) const;
    void run_interactively(runtime::JobId id, StepRunner& runner) const;

    const ClientMemory& memory_;
    const SessionOptions options_;
    const CommandSource next_commands_;
    io::FileJobBuilder builder_;
    io::InputFingerprints fingerprints_;
    std::map<std::uintptr_t, std::shared_ptr<void>> cached_;
    std::mutex mutex_;  // Of the rest, to which jobs add as they end.
    std::unordered_map<DataId, std::shared_ptr<SharedData>> shared_;
    std::unordered_map<runtime::JobId, std::vector<io::Product>> products_;
};

}  // namespace pdlb::worker
