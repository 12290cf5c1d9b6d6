#include "frontend/cluster/network.hpp"

#include <fmt/core.h>

#include <array>
#include <climits>
#include <cmath>
#include <thread>
#include <utility>

#include "pdlb/error.hpp"
#include "support/clock.hpp"

namespace pdlb::cluster {
namespace {

void check_mpi(int code) {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    throw Error(
        fmt::format("MPI failed: {}", MPI_Error_string(code, text.data(), &length) == MPI_SUCCESS ? text.data() : "?"));
}

int message_size(std::size_t bytes) {
    if (bytes > INT_MAX)
        throw Error("a message between ranks is over 2 GiB: divide the job file, or report fewer values");
    return int(bytes);
}

bool is_complete(MPI_Request& request) {
    int complete = 0;
    check_mpi(MPI_Test(&request, &complete, MPI_STATUS_IGNORE));
    return complete != 0;
}

/// False if the deadline came first.
bool sleep_until(const std::function<bool()>& condition, double deadline_s = HUGE_VAL) {
    while (!condition()) {
        if (now_s() >= deadline_s) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

}  // namespace

Network::Network() {
    check_mpi(MPI_Init(nullptr, nullptr));
    check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank_));
    check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size_));
}

std::string Network::host() const {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    check_mpi(MPI_Get_processor_name(name.data(), &length));
    return {name.data(), std::size_t(length)};
}

/// A synchronous send is complete only once it is being received, which `leave` counts on.
void Network::send(schedule::NodeId to, std::string bytes) {
    Transit& transit = sends_.emplace_back(Transit{std::move(bytes)});
    check_mpi(MPI_Issend(transit.bytes.data(), message_size(transit.bytes.size()), MPI_BYTE, int(to), 0, MPI_COMM_WORLD,
                         &transit.request));
}

std::optional<std::string> Network::receive() {
    // One probe may only make progress on a message that the next one finds.
    for (int misses = 0; misses < 2 && !receipt_; ++misses) {
        int has_come = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        check_mpi(MPI_Improbe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &has_come, &message, &status));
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
        return is_complete(request);
    };
    const int own_size = message_size(bytes.size());
    std::vector<int> sizes(size());
    check_mpi(MPI_Iallgather(&own_size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request));
    sleep_until(has_ended);

    std::vector<int> starts{0};
    for (const int size : sizes) starts.push_back(message_size(std::size_t(starts.back()) + std::size_t(size)));
    std::string all(std::size_t(starts.back()), '\0');
    check_mpi(MPI_Iallgatherv(bytes.data(), own_size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE,
                              MPI_COMM_WORLD, &request));
    sleep_until(has_ended);

    std::vector<std::string> parts;
    parts.reserve(size());
    for (std::size_t rank = 0; rank < size(); ++rank)
        parts.push_back(all.substr(std::size_t(starts[rank]), std::size_t(sizes[rank])));
    return parts;
}

/// A rank enters the barrier once all that it sent has been received, so when the barrier opens nothing is left.
void Network::leave(double deadline_s) {
    std::optional<MPI_Request> barrier;
    const auto is_quiet = [&] {
        while (receive()) {
        }
        if (!barrier && sends_.empty()) check_mpi(MPI_Ibarrier(MPI_COMM_WORLD, &barrier.emplace()));
        return barrier && is_complete(*barrier) && !is_busy();
    };
    if (sleep_until(is_quiet, deadline_s)) check_mpi(MPI_Finalize());
}

}  // namespace pdlb::cluster
