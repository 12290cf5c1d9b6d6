#include "worker/service/worker_pool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <system_error>

#include "device/opencl/discovery.hpp"
#include "support/log.hpp"
#include "support/overloaded.hpp"
#include "support/settings.hpp"
#include "worker/protocol.hpp"
#include "worker/service/address.hpp"

namespace pdlb::worker::service {
namespace {

/// How long a process's last kernels may outlast it, before its worker is killed.
constexpr double grace_s = 1;
/// In a worker that has other sessions, they get this long before those are told to move, and as long again to do so.
constexpr double shared_grace_s = 20;
constexpr double longest_exit_s = 5;
/// While a session waits for memory, those that are idle are asked for theirs this often.
constexpr double asking_period_s = 1;
constexpr std::size_t idle_workers_of_gpu = 2;

bool has_hung_up(const Descriptor& socket) {
    pollfd connection{socket.get(), POLLRDHUP, 0};
    return poll(&connection, 1, 0) > 0;
}

}  // namespace

WorkerPool::WorkerPool(const std::vector<std::string>& selectors, std::optional<std::uint64_t> memory_bytes,
                       OnUsage on_usage)
    : on_usage_(std::move(on_usage)), program_(open(locate_program("pdlb-worker").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!program_) throw Error("pdlb-worker is missing: install it beside pdlb-service");
    Worker& first = start_worker(std::nullopt);
    set_blocking(first.channel.descriptor(), true);
    const std::optional<FromWorker> answer = first.channel.await<FromWorker>();
    set_blocking(first.channel.descriptor(), false);
    if (!answer) {
        throw Error(fmt::format("listing the devices crashed ({}): check the OpenCL drivers with clinfo",
                                describe_exit(first.process.end())));
    }
    if (const auto* refusal = std::get_if<Refusal>(&*answer)) throw InputError(refusal->reason);
    const auto& all = std::get<Offer>(*answer);
    std::vector<device::FoundDevice> found;
    found.reserve(all.devices.size());
    for (const DeviceInfo& info : all.devices) found.push_back({info});
    std::vector<std::uint64_t> sizes;
    for (const device::FoundDevice& chosen : device::select_devices(std::move(found), selectors)) {
        const auto position =
            std::size_t(std::ranges::find(all.devices, chosen.info.id, &DeviceInfo::id) - all.devices.begin());
        offer_.devices.push_back(chosen.info);
        offer_.drivers.push_back(all.drivers.at(position));
        sizes.push_back(chosen.info.memory_bytes);
    }
    grants_.emplace(std::move(sizes), memory_bytes);
}

WorkerPool::~WorkerPool() {
    workers_.remove_if([](const Worker& worker) { return worker.sessions > 0 || worker.served == 0; });
    for (Worker& worker : workers_) shutdown(worker.channel.descriptor(), SHUT_WR);
    const double until_s = now_s() + longest_exit_s;
    for (Worker& worker : workers_) {
        Poller poller;
        poller.watch(worker.channel.descriptor(), POLLRDHUP);
        poller.wake_at(until_s);
        poller.wait();
    }
}

WorkerPool::Worker& WorkerPool::start_worker(std::optional<std::size_t> device) {
    auto [near_end, far_end] = socket_pair();
    set_blocking(near_end.get(), false);
    ChildProcess::Start start{.path = fmt::format("/proc/self/fd/{}", program_descriptor),
                              .arguments = {"pdlb-worker", "--serve-programs"},
                              .descriptors = {-1, -1, STDERR_FILENO, far_end.get(), -1, program_.get()},
                              .environment = worker_environment(),
                              .folder = "/"};
    // NVIDIA's driver takes longer to start than a CPU's.
    if (device && offer_.devices[*device].kind == DeviceKind::cpu)
        set_variable(start.environment, env::cuda_visible_devices.name, "");
    try {
        Worker& worker = workers_.emplace_back(std::move(start), std::move(near_end));
        PDLB_LOG(info, "worker", "started pdlb-worker[{}] for programs", worker.process.id());
        return worker;
    } catch (const std::system_error& error) {
        throw Error("cannot start pdlb-worker: " + error.code().message());
    }
}

WorkerPool::Worker& WorkerPool::worker_for(std::size_t device, Isolation isolation) {
    Worker* best = nullptr;
    for (Worker& worker : workers_) {
        const bool is_free = isolation == Isolation::complete    ? worker.served == 0
                             : isolation == Isolation::exclusive ? worker.sessions == 0
                                                                 : worker.isolation == Isolation::none;
        if (!is_free || worker.is_retired || worker.device.value_or(device) != device) continue;
        if (best == nullptr || std::pair(worker.sessions, worker.served) > std::pair(best->sessions, best->served))
            best = &worker;
    }
    Worker& worker = best != nullptr ? *best : start_worker(device);
    if (!std::exchange(worker.device, device)) worker.channel.queue(ToWorker(OpenDevice{offer_.devices[device].id}));
    return worker;
}

void WorkerPool::warm_up(std::size_t device) {
    worker_for(device, Isolation::none);
}

std::size_t WorkerPool::workers_on(std::size_t device) const {
    return std::size_t(std::ranges::count(workers_, std::optional(device), &Worker::device));
}

void WorkerPool::serve(Client client) {
    if (offer_.devices[client.device].kind == DeviceKind::cpu)
        client.isolation = std::max(client.isolation, Isolation::exclusive);
    const SessionId id = next_id_++;
    grants_->add(id, client.device);
    sessions_[id].client = std::move(client);
    hand_over(id);
}

void WorkerPool::hand_over(SessionId id) {
    Session& session = sessions_.at(id);
    const Client& client = session.client;
    try {
        auto [near_end, far_end] = socket_pair();
        set_blocking(near_end.get(), false);
        Worker& worker = worker_for(client.device, client.isolation);
        for (const Descriptor* each :
             std::initializer_list<const Descriptor*>{&far_end, &client.socket, &client.memory})
            worker.channel.attach(each->get());
        if (session.saved) worker.channel.attach(std::exchange(session.saved_file, Descriptor()).get());
        worker.channel.queue(ToWorker(ServeClient{client.process, client.tune, client.is_known, client.isolation,
                                                  grants_->held_by(id), std::exchange(session.saved, std::nullopt)}));
        ++worker.sessions;
        ++worker.served;
        worker.isolation = client.isolation;
        session.worker = &worker;
        session.channel.emplace(std::move(near_end), max_message_bytes);
        session.has_reported = false;
    } catch (const Error& error) {
        drop(id, error.what());
    }
}

void WorkerPool::drop(SessionId id, const std::string& failure) {
    const Session session = std::move(sessions_.extract(id).mapped());
    grants_->remove(id);
    shutdown(session.client.socket.get(), SHUT_RDWR);
    if (!failure.empty()) on_usage_(session.client, {.failure = failure});
}

void WorkerPool::disconnect(std::uint64_t job) {
    for (const auto& [id, session] : sessions_) {
        if (session.client.job == job) shutdown(session.client.socket.get(), SHUT_RDWR);
    }
}

bool WorkerPool::awaits_usage_of(std::uint64_t job) {
    bool awaits = false;
    for (auto& [id, session] : sessions_) {
        if (session.client.job != job || session.worker == nullptr) continue;
        if (session.gone_at_s == HUGE_VAL && has_hung_up(session.client.socket)) session.gone_at_s = now_s();
        awaits = awaits || (session.gone_at_s != HUGE_VAL && now_s() < session.gone_at_s + grace_s);
    }
    return awaits;
}

void WorkerPool::handle(SessionId id, const Need& need) {
    Session& session = sessions_.at(id);
    Worker& worker = *session.worker;
    session.bytes = need.bytes;
    session.client.isolation = std::max(session.client.isolation, std::min(need.isolation, Isolation::complete));
    if (session.client.isolation > worker.isolation) {
        const bool is_alone =
            session.client.isolation == Isolation::complete ? worker.served == 1 : worker.sessions == 1;
        if (!is_alone) return session.channel->queue(ToSession(Leave{}));
        worker.isolation = session.client.isolation;
    }
    grants_->ask(id, need.bytes);
}

/// False once the session is over in its worker, or its messages are corrupt.
bool WorkerPool::listen(SessionId id) {
    Session& session = sessions_.at(id);
    const bool is_open = session.channel->receive();
    const Overloaded handle_one{[&](const Need& need) { handle(id, need); },
                                [&](const Return& given) { grants_->holds(id, session.bytes = given.bytes); },
                                [&](Usage& usage) {
                                    session.has_reported = true;
                                    session.has_failed = !usage.failure.empty();
                                    on_usage_(session.client, std::move(usage));
                                },
                                [&](Left& left) {
                                    session.saved_file = session.channel->take_descriptor();
                                    session.saved = std::move(left.saved);
                                }};
    try {
        while (auto message = session.channel->next<FromSession>()) std::visit(handle_one, *message);
    } catch (const std::exception&) {
        return session.has_reported = false;  // A kernel with no guards can write anywhere in its worker.
    }
    return is_open;
}

/// For a session that has ended in its worker, or has been saved.
void WorkerPool::leave_worker(SessionId id) {
    Session& session = sessions_.at(id);
    Worker& worker = *std::exchange(session.worker, nullptr);
    session.channel.reset();
    if (--worker.sessions == 0) {
        const bool is_cpu = offer_.devices[*worker.device].kind == DeviceKind::cpu;
        const auto is_idle = [&](const Worker& other) {
            return other.device == worker.device && other.sessions == 0 && !other.is_retired;
        };
        const auto idle = std::size_t(std::ranges::count_if(workers_, is_idle));
        if (worker.is_retired || worker.isolation == Isolation::complete ||
            idle > (is_cpu ? usable_cores() : idle_workers_of_gpu)) {
            worker.is_retired = true;
            worker.killed_at_s = now_s() + longest_exit_s;
            shutdown(worker.channel.descriptor(), SHUT_WR);
        }
        worker.isolation = Isolation::none;
    }
    if (!session.saved) return drop(id, "");
    PDLB_LOG(debug, "worker", "process {} has left pdlb-worker[{}]", session.client.process, worker.process.id());
    grants_->holds(id, 0);
    session.is_parked = !session.saved->next && session.saved->unread.empty();
    if (!session.is_parked) grants_->ask(id, session.bytes);
}

void WorkerPool::end_worker(Worker& worker) {
    const pid_t process = worker.process.id();
    const ProcessExit exit = worker.process.end();
    PDLB_LOG(info, "worker", "pdlb-worker[{}] has ended ({}); sessions: {}", process, describe_exit(exit),
             worker.sessions);
    const std::string failure =
        !worker.refusal.empty() ? "its device cannot be opened: " + worker.refusal
        : worker.killed_at_s <= now_s()
            ? "its work was lost, as its worker had to be killed for another program's kernel, which would not end"
            : fmt::format(
                  "its work was lost, as its worker has died ({}){}", describe_exit(exit),
                  worker.isolation == Isolation::complete ? ": a kernel that has no guards may be at fault" : "");
    for (auto entry = sessions_.begin(); entry != sessions_.end();) {
        auto& [id, session] = *entry++;
        if (session.worker != &worker) continue;
        shutdown(session.channel->descriptor(), SHUT_RD);
        while (listen(id)) continue;
        const bool was_abandoned = now_s() >= session.gone_at_s + grace_s;
        if (session.saved || was_abandoned) {
            leave_worker(id);
        } else {
            // One that has reported may have been about to leave.
            drop(id, session.has_reported && has_hung_up(session.client.socket) ? "" : failure);
        }
    }
    workers_.remove_if([&](const Worker& each) { return &each == &worker; });
}

/// For a session whose process has ended. Its kernel may be endless, and only the end of its worker stops that.
void WorkerPool::check_abandoned(SessionId id) {
    Session& session = sessions_.at(id);
    if (session.worker == nullptr) return drop(id, "");
    Worker& worker = *session.worker;
    shutdown(session.channel->descriptor(), SHUT_WR);  // It may be waiting for memory.
    const double since_s = now_s() - session.gone_at_s;
    if (since_s >= grace_s && worker.sessions == 1) return end_worker(worker);
    if (since_s < shared_grace_s || std::exchange(worker.is_retired, true)) return;
    worker.killed_at_s = now_s() + shared_grace_s;
    for (auto& [other_id, other] : sessions_) {
        if (other.worker == &worker && other_id != id) other.channel->queue(ToSession(Leave{}));
    }
}

void WorkerPool::share_memory() {
    const MemoryGrants::Decisions decisions = grants_->decide();
    for (const auto& [id, bytes] : decisions.grants) {
        Session& session = sessions_.at(id);
        if (session.worker == nullptr && bytes < session.bytes) {
            drop(id, "it needs more of the device's memory than one process may have: raise --memory");
            continue;
        }
        session.bytes = bytes;
        session.worker != nullptr ? session.channel->queue(ToSession(Grant{bytes, session.client.isolation}))
                                  : hand_over(id);
    }
    for (const SessionId id : decisions.evictions) {
        PDLB_LOG(debug, "memory", "process {} is to set its data aside", sessions_.at(id).client.process);
        sessions_.at(id).channel->queue(ToSession(Leave{Leave::Reason::memory}));
    }
    if (!grants_->has_waiting()) {
        asks_idle_at_s_ = HUGE_VAL;
    } else if (asks_idle_at_s_ == HUGE_VAL || now_s() >= asks_idle_at_s_) {
        // An idle program may be waiting, through a pipe, for the one that waits for its memory.
        for (auto& [id, session] : sessions_) {
            const bool may_be_asked = session.worker != nullptr && !session.channel->has_queued();
            if (may_be_asked && asks_idle_at_s_ != HUGE_VAL && grants_->held_by(id) > 0)
                session.channel->queue(ToSession(Leave{Leave::Reason::idleness}));
        }
        asks_idle_at_s_ = now_s() + asking_period_s;
    }
}

void WorkerPool::watch(Poller& poller) {
    constexpr double checking_period_s = 0.1;
    poller.wake_at(asks_idle_at_s_);
    for (Worker& worker : workers_) {
        poller.watch(worker.channel);
        poller.wake_at(worker.killed_at_s);
    }
    for (auto& [id, session] : sessions_) {
        if (session.channel) poller.watch(*session.channel);
        if (session.gone_at_s != HUGE_VAL) {
            poller.wake_at(now_s() + checking_period_s);
        } else {
            poller.watch(session.client.socket.get(), session.is_parked ? POLLIN : POLLRDHUP);
        }
    }
}

void WorkerPool::step(const Poller& poller) {
    for (auto entry = workers_.begin(); entry != workers_.end();) {
        Worker& worker = *entry++;
        bool is_alive = !poller.is_ready(worker.channel.descriptor()) || worker.channel.receive();
        try {
            while (const auto message = worker.channel.next<FromWorker>()) {
                if (const auto* refusal = std::get_if<Refusal>(&*message)) worker.refusal = refusal->reason;
            }
        } catch (const Error&) {
            is_alive = false;
        }
        if (!is_alive || now_s() >= worker.killed_at_s) end_worker(worker);
    }
    for (auto entry = sessions_.begin(); entry != sessions_.end();) {
        const SessionId id = entry->first;
        Session& session = entry->second;
        if (poller.is_ready(session.client.socket.get()) && has_hung_up(session.client.socket)) {
            session.gone_at_s = std::min(session.gone_at_s, now_s());
        } else if (poller.is_ready(session.client.socket.get()) && std::exchange(session.is_parked, false)) {
            grants_->ask(id, session.bytes);
        }
        if (session.channel && poller.is_ready(session.channel->descriptor()) && !listen(id)) {
            const bool has_ended_well = session.saved || (session.has_reported && has_hung_up(session.client.socket));
            has_ended_well || session.has_failed ? leave_worker(id) : end_worker(*session.worker);
        } else if (session.gone_at_s != HUGE_VAL) {
            check_abandoned(id);
        }
        entry = sessions_.upper_bound(id);
    }
    share_memory();
}

}  // namespace pdlb::worker::service
