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

bool MemoryGrants::fits(const Holder& asker, std::uint64_t bytes) const {
    std::uint64_t on_device = bytes;
    std::uint64_t everywhere = bytes;
    for (const auto& [id, other] : sessions_) {
        if (&other == &asker) continue;
        on_device += other.device == asker.device ? other.held : 0;
        everywhere += other.held;
    }
    return on_device <= by_device_[asker.device] && everywhere <= total_.value_or(UINT64_MAX);
}

MemoryGrants::Decisions MemoryGrants::decide() {
    constexpr std::uint64_t most_slack = std::uint64_t{64} << 20U;
    Decisions decisions;
    std::vector<const Holder*> oldest_waiting;  // Of those that compete for the same memory.
    for (auto& [id, holder] : sessions_) {
        Holder& asker = holder;
        if (!asker.wanted || asker.is_evicted) continue;
        const std::uint64_t wanted = *asker.wanted;
        const std::uint64_t most = std::min(by_device_[asker.device], total_.value_or(UINT64_MAX));
        if (wanted > asker.held && wanted <= most) {
            const bool is_first =
                std::ranges::none_of(oldest_waiting, [&](const Holder* older) { return compete(*older, asker); });
            // One that holds memory frees it sooner if it may go on.
            if ((!is_first && asker.held == 0) || !fits(asker, wanted)) {
                if (is_first) oldest_waiting.push_back(&asker);
                continue;
            }
            const std::uint64_t slack =
                std::min(most_slack, most / 256);  // It spares a question for each small buffer.
            asker.held = fits(asker, wanted + slack) ? wanted + slack : wanted;
        }
        asker.wanted.reset();
        decisions.grants.emplace_back(id, asker.held);
    }
    for (const Holder* oldest : oldest_waiting) break_deadlock(*oldest, decisions);
    return decisions;
}

void MemoryGrants::break_deadlock(const Holder& oldest, Decisions& decisions) {
    std::optional<SessionId> youngest;
    for (const auto& [id, holder] : sessions_) {
        if (holder.held == 0 || &holder == &oldest || !compete(holder, oldest)) continue;
        if (holder.is_evicted || !holder.wanted) return;  // Memory will come free.
        youngest = id;
    }
    if (youngest) sessions_.at(decisions.evictions.emplace_back(*youngest)).is_evicted = true;
}

}  // namespace pdlb::worker::service
