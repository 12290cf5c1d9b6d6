#include "worker/service/memory_grants.hpp"

#include <algorithm>

namespace pdlb::worker::service {

void MemoryGrants::holds(SessionId session, std::uint64_t bytes) {
    Holder& holder = sessions_.at(session);
    holder.held = std::min(holder.held, bytes);
    holder.wanted.reset();
    holder.is_evicted = holder.is_evicted && bytes > 0;
}

std::uint64_t MemoryGrants::held_on(std::size_t device) const {
    std::uint64_t bytes = 0;
    for (const auto& [id, holder] : sessions_) bytes += holder.device == device ? holder.held : 0;
    return bytes;
}

bool MemoryGrants::has_waiting() const {
    return std::ranges::any_of(sessions_, [](const auto& entry) { return entry.second.wanted.has_value(); });
}

bool MemoryGrants::fits(const Holder& asker, std::uint64_t bytes, bool counts_other_jobs) const {
    if (bytes > by_device_[asker.device]) return false;
    std::uint64_t on_device = bytes;
    std::uint64_t everywhere = bytes;
    for (const auto& [id, other] : sessions_) {
        if (&other == &asker || (!counts_other_jobs && other.job != asker.job)) continue;
        on_device += other.device == asker.device ? other.held : 0;
        everywhere += other.held;
    }
    return on_device <= by_device_[asker.device] && everywhere <= total_.value_or(UINT64_MAX);
}

MemoryGrants::Decisions MemoryGrants::decide() {
    constexpr std::uint64_t most_slack = std::uint64_t{64} << 20U;
    std::vector<std::pair<SessionId, Holder*>> askers;
    for (auto& [id, holder] : sessions_) {
        if (holder.wanted && !holder.is_evicted) askers.emplace_back(id, &holder);
    }
    std::ranges::stable_sort(askers, {}, [](const auto& asker) { return asker.second->job; });
    Decisions decisions;
    std::vector<const Holder*> waiting;
    for (const auto& [id, pointer] : askers) {
        Holder& asker = *pointer;
        const std::uint64_t wanted = *asker.wanted;
        const auto is_own_holder = [&](const auto& entry) {
            return entry.second.job == asker.job && entry.second.held > 0;
        };
        // A job that holds memory frees it sooner if it may go on.
        const bool has_turn =
            std::ranges::any_of(sessions_, is_own_holder) ||
            std::ranges::none_of(waiting, [&](const Holder* older) { return compete(*older, asker); });
        if (wanted > asker.held && fits(asker, wanted, false)) {
            if (!has_turn || !fits(asker, wanted, true)) {
                waiting.push_back(&asker);
                continue;
            }
            // Some slack spares it a question for each small buffer.
            const std::uint64_t slack =
                std::min({most_slack, by_device_[asker.device] / 256, total_.value_or(UINT64_MAX) / 256});
            asker.held = fits(asker, wanted + slack, true) ? wanted + slack : wanted;
        }
        asker.wanted.reset();
        decisions.grants.emplace_back(id, asker.held);
    }
    for (auto asker = waiting.begin(); asker != waiting.end(); ++asker) {
        const auto is_rival = [&](const Holder* older) { return compete(*older, **asker); };
        if (std::none_of(waiting.begin(), asker, is_rival)) break_deadlock(**asker, decisions);
    }
    return decisions;
}

void MemoryGrants::break_deadlock(const Holder& oldest, Decisions& decisions) {
    std::optional<std::uint64_t> youngest;
    for (const auto& [id, holder] : sessions_) {
        if (holder.held == 0 || holder.job == oldest.job || !compete(holder, oldest)) continue;
        const auto is_stuck = [job = holder.job](const auto& entry) {
            return entry.second.job == job && entry.second.wanted;
        };
        if (holder.is_evicted || std::ranges::none_of(sessions_, is_stuck)) return;  // Memory will come free.
        youngest = std::max(youngest.value_or(0), holder.job);
    }
    for (auto& [id, holder] : sessions_) {
        if (holder.job != youngest || holder.held == 0) continue;
        holder.is_evicted = true;
        decisions.evictions.push_back(id);
    }
}

}  // namespace pdlb::worker::service
