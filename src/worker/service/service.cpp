#include "worker/service/service.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <fstream>
#include <random>

#include "runtime/machine_probe.hpp"
#include "support/log.hpp"
#include "support/overloaded.hpp"
#include "support/printable.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"
#include "worker/service/address.hpp"
#include "worker/service/command_key.hpp"

namespace pdlb::worker::service {
namespace {

/// While commands wait, the scheduler's choice may change with time alone.
constexpr double placing_period_s = 0.05;
constexpr double saving_period_s = 2;

std::string address_for_programs() {
    std::random_device random;
    return private_folder() / fmt::format("programs-{:08x}{:08x}", random(), random());
}

schedule::Machine machine_of(const std::vector<DeviceInfo>& devices, const Settings& settings, const Home& home) {
    return {devices, usable_cores(), settings.executor.memory_bytes, runtime::MachineProbe(devices, home).properties()};
}

std::uint64_t key_of_all(const std::vector<DeviceInfo>& devices) {
    Hasher hasher;
    for (const DeviceInfo& device : devices) hasher.add(device_key(device));
    return hasher.digest().low;
}

/// For the commands' own processes.
double host_bytes_for(const Settings& settings) {
    const std::size_t machine = host_memory_for_jobs().value_or(HostMemory::now().total_bytes / 10 * 9);
    return double(std::min(machine, settings.executor.memory_bytes.value_or(SIZE_MAX)));
}

/// Whether a worker's driver compiles as that process's own would.
bool has_same_build_flags(pid_t process) {
    const std::string start = std::string(env::pocl_extra_build_flags.name) + "=";
    std::ifstream variables(fmt::format("/proc/{}/environ", process));
    for (std::string variable; std::getline(variables, variable, '\0');) {
        if (variable.starts_with(start)) return variable.substr(start.size()) == env::pocl_extra_build_flags.value();
    }
    return env::pocl_extra_build_flags.value().empty();
}

void check_version(const Greeting& greeting) {
    if (greeting.version == protocol_version) return;
    throw Error(fmt::format(
        "the pdlb-service that is running is of release {} (protocol {}), and this client of {} (protocol {}): run "
        "`pdlb-service stop`, and try again",
        PDLB_VERSION, protocol_version, printable(greeting.release), greeting.version));
}

}  // namespace

Service::Service(Settings settings)
    : settings_(std::move(settings)),
      home_(settings_.executor.learn && settings_.executor.keep_history ? Home::from_environment() : Home{}),
      programs_(address_for_programs()),
      pool_(settings_.executor.devices, settings_.executor.memory_bytes, std::bind_front(&Service::note_usage, this)),
      history_(home_, key_of_all(devices_)),
      queue_(machine_of(devices_, settings_, home_), settings_.executor.policy, settings_.executor.seed,
             host_bytes_for(settings_), history_) {
    const std::vector<bool> usual = usual_devices(devices_, std::vector(devices_.size(), true));
    for (std::size_t device = devices_.size(); device-- > 0;) {
        if (usual[device] || settings_.is_resident) pool_.warm_up(device);
    }
    write_vendors_folder(platform_library_);  // Again for each client, since old files in /tmp get deleted.
    if (settings_.has_standby) standby_.start();
    if (settings_.is_resident) resident_.emplace(resident_address());
}

Service::~Service() {
    resident_.reset();
    history_.save();
}

void Service::run(Channel first, int stop) {
    set_blocking(first.descriptor(), false);
    welcome(connections_.emplace_back(Connection{std::move(first)}));
    listen(connections_.back());
    for (double busy_at_s = now_s();;) {
        std::erase_if(connections_, [](const Connection& each) { return each.stage == Connection::Stage::closed; });
        const bool is_busy = !connections_.empty() || standby_.is_lent();
        if (!is_busy && (!resident_ || now_s() >= busy_at_s + settings_.idle_s)) return;
        Poller poller;
        poller.watch(programs_.descriptor());
        if (resident_) poller.watch(resident_->descriptor());
        if (stop >= 0) poller.watch(stop);
        for (Connection& connection : connections_) poller.watch(connection.channel);
        pool_.watch(poller);
        standby_.watch(poller);
        if (queue_.has_waiting()) poller.wake_at(now_s() + placing_period_s);
        if (!is_busy) poller.wake_at(busy_at_s + settings_.idle_s);
        if (!is_busy || now_s() >= saved_at_s_ + saving_period_s) {
            history_.save();
            saved_at_s_ = now_s();
        }
        poller.wait();
        if (is_busy) busy_at_s = now_s();

        pool_.step(poller);
        standby_.step(poller);
        for (Connection& connection : connections_) {
            if (poller.is_ready(connection.channel.descriptor())) listen(connection);
        }
        for (Listener* listener : {&programs_, resident_ ? &*resident_ : nullptr}) {
            if (listener == nullptr || !poller.is_ready(listener->descriptor())) continue;
            while (Descriptor socket = listener->accept())
                listen(connections_.emplace_back(Connection{Channel(std::move(socket), max_message_bytes)}));
        }
        if (poller.is_ready(stop)) {
            resident_.reset();
            stop = -1;
        }
        report_jobs();
        start_jobs();
    }
}

void Service::listen(Connection& connection) {
    using enum Connection::Stage;
    Channel& channel = connection.channel;
    const bool is_open = channel.receive();
    try {
        if (const auto first = connection.stage == greeting ? channel.next<Greeting>() : std::nullopt) {
            check_version(*first);
            connection.stage = opening;
        }
        if (const auto second = connection.stage == opening ? channel.next<Opening>() : std::nullopt) {
            if (const auto* request = std::get_if<Attach>(&*second)) return attach(connection, *request);
            if (const auto* request = std::get_if<Borrow>(&*second)) standby_.lend(channel, *request);
            if (const auto* lost = std::get_if<Lost>(&*second); lost != nullptr && jobs_.contains(lost->ticket))
                jobs_.at(lost->ticket).record.add({.failure = "one of its processes was ended, as " + lost->reason});
            if (!std::holds_alternative<Join>(*second)) return close(connection);
            welcome(connection);
        }
        while (auto message = connection.stage == joined ? channel.next<ClientMessage>() : std::nullopt) {
            std::visit(Overloaded{[&](Submit& it) { submit(connection, std::move(it)); },
                                  [&](const Ended& it) { note_end(connection, it); },
                                  [&](AskStatus) { channel.queue(ServiceMessage(StatusText{status()})); }},
                       *message);
        }
    } catch (const std::exception& error) {
        channel.queue(ServiceMessage(Refusal{error.what()}));
        channel.flush();
        return close(connection);
    }
    if (!is_open) close(connection);
}

void Service::welcome(Connection& connection) {
    connection.stage = Connection::Stage::joined;
    connection.channel.queue(
        ServiceMessage(Welcome{devices_, programs_.path(), write_vendors_folder(platform_library_)}));
}

void Service::attach(Connection& connection, const Attach& request) {
    Channel& channel = connection.channel;
    const auto job = jobs_.find(request.ticket);
    // A process that outlives its command is no job any more.
    const bool has_job = job != jobs_.end() && job->second.order != 0;
    const std::size_t device = has_job ? queue_.device_of(request.ticket) : devices_.size() - 1;
    const pid_t process = own_peer_of(channel.descriptor()).value();
    const std::uint64_t program = program_key_of(process);
    Route route = Route::direct;
    if (has_job) {
        const Request& command = queue_.request_of(request.ticket);
        if (!request.needs_driver && !history_.needs_driver(program) && has_same_build_flags(process))
            route = command.route;
        job->second.record.note_route(route);
        job->second.record.note_executable(request.executable);
        PDLB_LOG(debug, "schedule", "'{}' takes the {} route to {}", command.name, route_names.at(std::size_t(route)),
                 devices_[device].id);
    }
    if (route != Route::direct) {
        const Request& command = queue_.request_of(request.ticket);
        set_blocking(channel.descriptor(), true);
        pool_.serve(
            {job->second.order, device, duplicate(channel.descriptor()),
             request.has_memory_file ? channel.take_descriptor() : Descriptor(open("/dev/null", O_PATH | O_CLOEXEC)),
             process, command.tune, history_.knows_well(command.key),
             route == Route::shared ? Isolation::none : Isolation::complete, program});
    }
    channel.queue(route == Route::direct ? AttachAnswer(pool_.offer().drivers[device]) : Forwarded{});
    channel.flush();
    connection.stage = Connection::Stage::closed;
}

void Service::submit(Connection& connection, Submit message) {
    for (const Request& request : message.requests) {
        const std::vector<bool> allowed = queue_.allowed_for(request);
        if (std::ranges::count(allowed, true) == 0)
            throw Error("pdlb-service does not have the device " + join(request.devices));
    }
    if (message.only_plans) return connection.channel.queue(ServiceMessage(queue_.plan(message.requests)));
    std::vector<std::pair<Ticket, Request>> commands;
    for (Request& request : message.requests) {
        if (!connection.tickets.emplace(request.id, next_ticket_).second) continue;
        jobs_[next_ticket_].owner = &connection;
        commands.emplace_back(next_ticket_++, std::move(request));
    }
    queue_.add(std::move(commands), now_s());
}

void Service::note_end(Connection& connection, const Ended& end) {
    const auto ticket = connection.tickets.find(end.id);
    if (ticket == connection.tickets.end()) throw Error("a message names a command that does not exist");
    Job& job = jobs_.at(ticket->second);
    job.end = end;
    if (job.order != 0) return;
    connection.channel.queue(ServiceMessage(Report{end.id}));
    forget(ticket->second);
}

void Service::note_usage(const WorkerPool::Client& client, Usage usage) {
    if (usage.needs_driver) history_.note_need_for_driver(client.program);
    const auto ticket = started_.find(client.job);
    if (ticket == started_.end()) return;
    CommandRecord& record = jobs_.at(ticket->second).record;
    record.note_route(client.isolation == Isolation::complete ? Route::private_worker : Route::shared);
    record.add(std::move(usage));
}

void Service::forget(Ticket ticket) {
    const Job job = std::move(jobs_.extract(ticket).mapped());
    job.owner->tickets.erase(queue_.request_of(ticket).id);
    started_.erase(job.order);
    queue_.remove(ticket);
}

void Service::close(Connection& connection) {
    while (!connection.tickets.empty()) {
        const Ticket ticket = connection.tickets.begin()->second;
        pool_.disconnect(jobs_.at(ticket).order);
        forget(ticket);
    }
    connection.stage = Connection::Stage::closed;
}

/// What commands that have not been seen will take is not known, so the machine is watched too.
bool Service::is_short_of_memory() {
    if (now_s() >= memory_read_at_s_ + placing_period_s) {
        const HostMemory memory = HostMemory::now();
        is_short_of_memory_ = memory.available_bytes < memory.total_bytes / 10;
        memory_read_at_s_ = now_s();
    }
    return is_short_of_memory_;
}

void Service::start_jobs() {
    if (!queue_.has_waiting()) return;
    for (Start& start : queue_.take(now_s(), is_short_of_memory())) {
        Job& job = jobs_.at(start.ticket);
        job.order = next_order_++;
        job.start_s = now_s();
        job.was_contended = queue_.running() > 1;
        started_[job.order] = start.ticket;
        PDLB_LOG(debug, "schedule", "'{}' starts on {}{}, for about {}", queue_.request_of(start.ticket).name,
                 devices_[start.device].id, start.is_stolen ? ", which has stolen it" : "",
                 format_seconds(start.predicted[start.device]->total_s()));
        job.owner->channel.queue(ServiceMessage(std::move(start)));
    }
}

void Service::report_jobs() {
    for (auto entry = started_.begin(); entry != started_.end();) {
        const Ticket ticket = (entry++)->second;
        Job& job = jobs_.at(ticket);
        if (!job.end || pool_.awaits_usage_of(job.order)) continue;
        job.owner->channel.queue(ServiceMessage(job.record.report(job.end->id)));
        if (job.record.has_used_opencl()) job.owner->channel.flush();  // Its owner need not wait for the learning.
        job.was_contended = job.was_contended || queue_.running() > 1;
        const Job ended = job;
        const CommandKey key = queue_.request_of(ticket).key;
        const std::size_t device = queue_.device_of(ticket);
        forget(ticket);
        if (ended.end->has_succeeded && ended.record.usage().failure.empty()) learn_from(ended, key, device);
    }
}

void Service::learn_from(const Job& job, const CommandKey& key, std::size_t device) {
    // For a command this small, placement decides nothing, so its family needs only one such run.
    constexpr double least_learned_s = 0.03;
    constexpr std::uint64_t least_learned_bytes = std::uint64_t{32} << 20U;
    const bool is_small = job.end->wall_s < least_learned_s && job.end->host_bytes < least_learned_bytes;
    if (!settings_.executor.learn ||
        (is_small && !job.record.has_used_opencl() && !history_.family_of(key).runs.empty()))
        return;
    if (job.record.usage().has_asked_device_type) history_.note_kind(key, devices_[device].kind);
    if (!job.record.usage().kernels.empty()) history_.note_compiled(key, device_key(devices_[device]));
    Demand demand = job.record.demand(*job.end);
    if (job.record.usage().timing.untimed) {
        demand.devices = history_.predict(key).value_or(Demand{}).devices;
    } else if (!job.record.usage().kernels.empty()) {
        const Warn warn = [](const std::string& text) { PDLB_LOG(warn, "pool", "{}", text); };
        if (!predictor_) {
            predictor_.emplace(
                devices_,
                predict::PredictorOptions{settings_.executor.model, home_, true, warn, settings_.executor.paper_model,
                                          runtime::MachineProbe(devices_, home_).properties()});
        }
        demand.devices = job.record.predict(*predictor_, key, devices_, device, job.was_contended);
    }
    if (history_.add({key, std::move(demand)})) queue_.revise(key.family, now_s());
}

std::string Service::status() const {
    constexpr std::size_t most_listed_waiting = 20;
    std::string text = fmt::format("pdlb-service {} is running as process {}; commands running: {}, waiting: {}\n",
                                   PDLB_VERSION, getpid(), started_.size(), jobs_.size() - started_.size());
    for (std::size_t device = 0; device < devices_.size(); ++device) {
        text += fmt::format("{}: {}; workers: {}; memory: {} of {}\n", devices_[device].id, devices_[device].name,
                            pool_.workers_on(device), format_bytes(pool_.memory_on(device)),
                            format_bytes(devices_[device].memory_bytes));
        std::size_t waiting = 0;
        for (const auto& [ticket, job] : jobs_) {
            if (queue_.device_of(ticket) != device || (job.order == 0 && ++waiting > most_listed_waiting)) continue;
            text += fmt::format("  {:<20} {}\n",
                                job.order != 0 ? "running for " + format_seconds(now_s() - job.start_s) : "waiting",
                                queue_.request_of(ticket).name);
        }
        if (waiting > most_listed_waiting)
            text += fmt::format("  and {} more that wait\n", waiting - most_listed_waiting);
    }
    if (standby_.is_running())
        text += fmt::format("the worker for jobs of kernels is {}\n", standby_.is_lent() ? "in use" : "free");
    return text;
}

int serve(Descriptor socket) {
    fcntl(socket.get(), F_SETFD, FD_CLOEXEC);
    Channel first(std::move(socket), max_message_bytes);
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigprocmask(SIG_BLOCK, &stopping, nullptr);
    const Descriptor stop(signalfd(-1, &stopping, SFD_CLOEXEC));
    std::signal(SIGPIPE, SIG_IGN);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    std::optional<Service> service;
    try {
        if (!stop) throw Error("cannot watch for signals: too many files are open");
        configure_log();
        check_version(first.await<Greeting>().value());
        const Settings settings = first.await<Settings>().value();
        service.emplace(settings);
    } catch (const std::exception& error) {
        first.queue(ServiceMessage(Refusal{error.what(), dynamic_cast<const InputError*>(&error) != nullptr}));
        first.flush();
        return 2;
    }
    service->run(std::move(first), stop.get());
    return 0;
}

}  // namespace pdlb::worker::service
