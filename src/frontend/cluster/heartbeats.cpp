#include "frontend/cluster/heartbeats.hpp"

#include <algorithm>

#include "frontend/cluster/mpi_calls.hpp"

namespace pdlb::cluster {

void Heartbeats::watch(schedule::NodeId rank) {
    if (timeout_s_ == 0 || recent_.contains(rank)) return;
    check_mpi(MPI_Issend(nullptr, 0, MPI_BYTE, int(rank), heartbeat_tag, MPI_COMM_WORLD, &recent_[rank].request));
}

void Heartbeats::step(double elapsed_s) {
    // One probe may only make progress on a message that the next one finds.
    for (int misses = 0; misses < 2;) {
        int has_come = 0;
        MPI_Message message = MPI_MESSAGE_NULL;
        check_mpi(MPI_Improbe(MPI_ANY_SOURCE, heartbeat_tag, MPI_COMM_WORLD, &has_come, &message, MPI_STATUS_IGNORE));
        if (has_come != 0) check_mpi(MPI_Mrecv(nullptr, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE));
        misses = has_come != 0 ? 0 : misses + 1;
    }
    const double interval_s = std::min(timeout_s_ / 10, 1.0);
    for (auto entry = recent_.begin(); entry != recent_.end();) {
        auto& [rank, heartbeat] = *entry;
        heartbeat.age_s += elapsed_s;
        const bool is_answered = is_complete(heartbeat.request);
        if (!is_answered && heartbeat.age_s >= timeout_s_) lost_.insert(rank);
        entry = is_answered && heartbeat.age_s >= interval_s ? recent_.erase(entry) : std::next(entry);
    }
}

bool Heartbeats::is_idle() const {
    return std::ranges::all_of(recent_, [](const auto& entry) { return entry.second.request == MPI_REQUEST_NULL; });
}

}  // namespace pdlb::cluster
