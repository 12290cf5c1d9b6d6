#pragma once

#include <list>
#include <map>
#include <optional>

#include "worker/service/command_queue.hpp"
#include "worker/service/command_record.hpp"
#include "worker/service/listener.hpp"
#include "worker/service/platform_library.hpp"
#include "worker/service/standby_worker.hpp"
#include "worker/service/worker_pool.hpp"

namespace pdlb::worker::service {

/// Places its clients' commands, and hands their OpenCL calls to workers. It has one thread and loads no driver, so no
/// kernel can hold it up or crash it.
class Service {
public:
    /// Returns once the devices are known. Throws Error.
    explicit Service(Settings settings);
    ~Service();

    /// Serves `first`, and any others if it is resident. It returns when it has been idle for long enough, or after a
    /// readable `stop`, once its clients have gone.
    void run(Channel first, int stop);

private:
    struct Connection {
        Channel channel;
        enum class Stage { greeting, opening, joined, closed } stage = Stage::greeting;
        std::map<RequestId, Ticket> tickets;
    };

    struct Job {
        Connection* owner = nullptr;
        std::uint64_t order = 0;  // Among those that have started. Zero until then.
        double start_s = 0;
        bool was_contended = false;
        std::optional<Ended> end;
        CommandRecord record;
    };

    void listen(Connection& connection);
    void welcome(Connection& connection);
    void attach(Connection& connection, const Attach& request);
    void submit(Connection& connection, Submit message);
    void note_end(Connection& connection, const Ended& end);
    void note_usage(const WorkerPool::Client& client, Usage usage);
    void close(Connection& connection);
    void start_jobs();
    void report_jobs();
    void learn_from(const Job& job, const CommandKey& key, std::size_t device);
    void forget(Ticket ticket);
    bool is_short_of_memory();
    std::string status() const;

    const Settings settings_;
    const Home home_;
    const std::string platform_library_ = find_platform_library();
    Listener programs_;
    std::optional<Listener> resident_;
    WorkerPool pool_;
    StandbyWorker standby_;
    const std::vector<DeviceInfo>& devices_ = pool_.offer().devices;
    CommandHistory history_;
    std::optional<predict::Predictor> predictor_;
    CommandQueue queue_;
    std::list<Connection> connections_;
    std::map<Ticket, Job> jobs_;
    std::map<std::uint64_t, Ticket> started_;  // By their order.
    Ticket next_ticket_ = 1;
    std::uint64_t next_order_ = 1;
    double saved_at_s_ = 0;
    double memory_read_at_s_ = 0;
    bool is_short_of_memory_ = false;
};

/// Is the service for the process that has started this one with `socket`, and returns an exit status.
int serve(Descriptor socket);

}  // namespace pdlb::worker::service
