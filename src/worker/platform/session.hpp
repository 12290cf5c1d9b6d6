#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "worker/channel.hpp"
#include "worker/platform/client_kernel.hpp"

namespace pdlb::worker::platform {

/// Serves one process of a command: it carries out that process's calls, on objects that no other session can name.
///
/// When the service says so, it saves those objects and leaves, and a session in another worker, or in this one later,
/// goes on with the same connection. The program does not notice.
class Session {
public:
    struct Descriptors {
        Descriptor service;
        Descriptor client;
        Descriptor memory;
        Descriptor saved;
    };

    Session(SharedDevice& device, service::ServeClient start, Descriptors descriptors);

    /// Returns when the session is over, and the service has been told. False if the device is lost.
    bool serve();

private:
    struct Leaving {
        service::Leave::Reason reason;
    };

    void restore(service::SavedSession saved, Descriptor file);
    void leave(service::Leave::Reason reason, std::optional<Call> next);
    Call next_call();
    void obey_service();
    bool obtain(std::uint64_t bytes, service::Isolation isolation);
    void pin();
    void create(std::uint64_t bytes, const std::function<void()>& make, Answer& answer);

    std::optional<Answer> handle(const Call& call);
    void build(const Build& call, Answer& answer);
    void query(const Query& call, Answer& answer);
    void release(ObjectId id);
    void return_unused_memory();
    void run(const Command& command, ClientData& host);
    void launch(const Launch& call, bool is_profiled);
    void finish();

    const std::shared_ptr<ClientProgram>& program_at(ObjectId id) const;
    const std::shared_ptr<ClientKernel>& kernel_of(ObjectId program, const std::string& name);
    void retire_kernels(bool retires_all);

    SharedDevice& device_;
    service::ServeClient start_;
    Descriptor saved_file_;
    Channel service_;
    Channel client_;
    ClientData client_data_;
    service::Grant grant_;
    service::Usage usage_;
    Answer progress_;
    std::uint64_t commands_ = 0;
    std::uint64_t last_end_ns_ = 0;
    std::uint64_t released_bytes_ = 0;  // That queued commands may still hold.
    bool is_pinned_ = false;
    std::size_t calls_ = 0;
    double last_call_s_ = HUGE_VAL;  // Unless it waits for the next.
    std::optional<device::Tuner::Activity> activity_;

    Stream stream_{device_};
    SessionMemory memory_{stream_, usage_.data};
    ProgramBuilder builder_{device_, start_.tune};
    std::map<ObjectId, std::shared_ptr<ClientProgram>> programs_;
    /// Programs of one text share their kernels, so a program that is built again keeps its guards and its tuning.
    std::map<const void*, std::map<std::string, std::shared_ptr<ClientKernel>>> kernels_;
    std::set<std::shared_ptr<ClientKernel>> unchecked_;  // Launched since the stream last drained.
};

}  // namespace pdlb::worker::platform
