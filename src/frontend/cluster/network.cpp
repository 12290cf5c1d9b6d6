#include "frontend/cluster/network.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cmath>
#include <condition_variable>
#include <utility>

#include "frontend/cluster/mpi_calls.hpp"
#include "support/clock.hpp"
#include "support/printable.hpp"

namespace pdlb::cluster {
namespace {

int message_size(std::size_t bytes) {
    if (bytes > INT_MAX)
        throw Error("a message between ranks is over 2 GiB: divide the job file, or report fewer values");
    return int(bytes);
}

/// False if the deadline came first.
bool sleep_until(const std::function<bool()>& condition, double deadline_s = HUGE_VAL) {
    while (!condition()) {
        if (now_s() >= deadline_s) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

/// For a rank that is blocked, as on a file system beyond the same link. The kernel then kills its commands.
[[noreturn]] void exit_at_once(const std::string& error) {
    const std::string line = fmt::format("pdlb-cluster: {}\n", printable(error));
    pollfd stream{STDERR_FILENO, POLLOUT, 0};
    if (poll(&stream, 1, 0) == 1) std::ignore = write(STDERR_FILENO, line.data(), line.size());
    _exit(1);
}

}  // namespace

Network::Network(double timeout_s) : timeout_s_(timeout_s) {
    int threading = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading));
    if (threading < MPI_THREAD_SERIALIZED) throw Error("this MPI lacks MPI_THREAD_SERIALIZED: use one with threads");
    check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank_));
    check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size_));
    const std::string own_host = host();
    watcher_ = std::jthread(std::bind_front(&Network::keep_watch, this));
    std::vector<std::string> hosts = gather(own_host, [] {});
    const std::lock_guard lock(mutex_);
    hosts_ = std::move(hosts);
}

void Network::keep_watch(const std::stop_token& stop) {
    constexpr std::chrono::duration<double> tick(0.05);
    std::condition_variable_any pause;
    Stopwatch stopwatch;
    double since_loss_s = 0;
    for (std::unique_lock lock(mutex_); !pause.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); });) {
        // Time in which this process did not run, as after Ctrl-Z, says nothing about the others.
        const double elapsed_s = std::min(stopwatch.lap(), 2 * tick.count());
        try {
            exchange_heartbeats(elapsed_s);
        } catch (const Error&) {
            failure_ = std::current_exception();
            return;
        }
        if (heartbeats_.lost().empty()) continue;
        since_loss_s += elapsed_s;
        if (since_loss_s >= 3 * grace_s()) exit_at_once(describe_loss(*heartbeats_.lost().begin(), rank()));
    }
}

void Network::exchange_heartbeats(double elapsed_s) {
    heartbeats_.step(elapsed_s);
    if (rank_ != 0) heartbeats_.watch(0);
    for (schedule::NodeId other = 1; rank_ == 0 && other < size(); ++other) heartbeats_.watch(other);
    for (const Transit& transit : sends_) {
        if (transit.to != rank()) heartbeats_.watch(transit.to);
    }
}

std::vector<schedule::NodeId> Network::lost() const {
    const std::lock_guard lock(mutex_);
    return {heartbeats_.lost().begin(), heartbeats_.lost().end()};
}

std::string Network::describe_loss(schedule::NodeId silent, schedule::NodeId watcher) const {
    const std::lock_guard lock(mutex_);
    const auto name_of = [&](schedule::NodeId rank) {
        return hosts_.empty() ? fmt::format("rank {}", rank) : fmt::format("rank {} on {}", rank, hosts_[rank]);
    };
    return fmt::format(
        "{} has not answered {} for {} s (--rank-timeout), so the run ends: check the hosts and the network, then "
        "finish the run with --resume",
        name_of(silent), name_of(watcher), timeout_s_);
}

std::string Network::host() const {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    const std::lock_guard lock(mutex_);
    check_mpi(MPI_Get_processor_name(name.data(), &length));
    return {name.data(), std::size_t(length)};
}

/// A synchronous send is complete only once it is being received, which `leave` counts on.
Network::SendId Network::send(schedule::NodeId to, std::string bytes) {
    const int size = message_size(bytes.size());
    const std::lock_guard lock(mutex_);
    Transit& transit = sends_.emplace_back(Transit{.bytes = std::move(bytes), .to = to, .id = ++last_send_});
    check_mpi(MPI_Issend(transit.bytes.data(), size, MPI_BYTE, int(to), message_tag, MPI_COMM_WORLD, &transit.request));
    return transit.id;
}

bool Network::has_arrived(SendId send) {
    const std::lock_guard lock(mutex_);
    const auto transit = std::ranges::find_if(sends_, [&](const Transit& each) { return each.id >= send; });
    return transit == sends_.end() || transit->id != send || is_complete(transit->request);
}

bool Network::is_busy() const {
    const std::lock_guard lock(mutex_);
    return !sends_.empty() || receipt_;
}

std::optional<std::string> Network::receive() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    // One probe may only make progress on a message that the next one finds.
    for (int misses = 0; misses < 2 && !receipt_; ++misses) {
        int has_come = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        check_mpi(MPI_Improbe(MPI_ANY_SOURCE, message_tag, MPI_COMM_WORLD, &has_come, &message, &status));
        if (has_come == 0) continue;
        int size = 0;
        check_mpi(MPI_Get_count(&status, MPI_BYTE, &size));
        Transit& transit = receipt_.emplace(Transit{std::string(std::size_t(size), '\0')});
        check_mpi(MPI_Imrecv(transit.bytes.data(), size, MPI_BYTE, &message, &transit.request));
    }
    if (!receipt_ || !is_complete(receipt_->request)) {
        sends_.remove_if([](Transit& transit) { return is_complete(transit.request); });
        return std::nullopt;
    }
    return std::exchange(receipt_, std::nullopt)->bytes;
}

std::vector<std::string> Network::gather(const std::string& bytes, const std::function<void()>& while_waiting) {
    MPI_Request request = MPI_REQUEST_NULL;
    const auto has_ended = [&] {
        while_waiting();
        if (const std::vector<schedule::NodeId> silent = lost(); !silent.empty()) {
            watcher_ = {};  // MPI must not go on to fill the buffers here.
            throw LostRankError(describe_loss(silent.front(), rank()));
        }
        const std::lock_guard lock(mutex_);
        return is_complete(request);
    };
    const int own_size = message_size(bytes.size());
    std::vector<int> sizes(size());
    std::unique_lock lock(mutex_);
    check_mpi(MPI_Iallgather(&own_size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request));
    lock.unlock();
    sleep_until(has_ended);

    std::vector<int> starts{0};
    for (const int size : sizes) starts.push_back(message_size(std::size_t(starts.back()) + std::size_t(size)));
    std::string all(std::size_t(starts.back()), '\0');
    lock.lock();
    check_mpi(MPI_Iallgatherv(bytes.data(), own_size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE,
                              MPI_COMM_WORLD, &request));
    lock.unlock();
    sleep_until(has_ended);

    std::vector<std::string> parts;
    parts.reserve(size());
    for (std::size_t rank = 0; rank < size(); ++rank)
        parts.push_back(all.substr(std::size_t(starts[rank]), std::size_t(sizes[rank])));
    return parts;
}

/// A rank enters a barrier once all that it sent has been received, so when the barrier opens nothing is left. The
/// first is for the messages, and the second for the heartbeats, which go on until then.
void Network::leave(double deadline_s) {
    std::optional<MPI_Request> barrier;
    const auto passes_barrier = [&](bool may_enter) {
        if (!barrier && may_enter) check_mpi(MPI_Ibarrier(MPI_COMM_WORLD, &barrier.emplace()));
        return barrier && is_complete(*barrier);
    };
    bool is_quiet = false;
    sleep_until(
        [&] {
            const std::lock_guard lock(mutex_);
            while (receive()) {
            }
            is_quiet = passes_barrier(sends_.empty()) && !is_busy();
            return is_quiet || (deadline_s == HUGE_VAL && !heartbeats_.lost().empty());
        },
        deadline_s);
    watcher_ = {};
    barrier.reset();
    const auto has_no_heartbeats = [&] {
        heartbeats_.step(0);
        return passes_barrier(heartbeats_.is_idle());
    };
    if (timeout_s_ > 0) deadline_s = std::min(deadline_s, now_s() + timeout_s_);
    if (is_quiet && sleep_until(has_no_heartbeats, deadline_s)) check_mpi(MPI_Finalize());
}

}  // namespace pdlb::cluster
