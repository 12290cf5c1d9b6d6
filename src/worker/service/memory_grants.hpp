#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace pdlb::worker::service {

using SessionId = std::uint64_t;

/// Shares the devices' memory among sessions, which ask for it piece by piece. The oldest comes first. Where all that
/// hold memory wait for more, the youngest is evicted, so the oldest always gets through. It is a state machine.
class MemoryGrants {
public:
    struct Decisions {
        /// Each with all that it may hold from now on. Less than it asked for means that it can never have that.
        std::vector<std::pair<SessionId, std::uint64_t>> grants;
        /// These are to set their data aside. Each then `holds` nothing, and asks again.
        std::vector<SessionId> evictions;
    };

    MemoryGrants(std::vector<std::uint64_t> by_device, std::optional<std::uint64_t> total)
        : by_device_(std::move(by_device)), total_(total) {}

    /// Sessions are numbered in the order in which they began.
    void add(SessionId session, std::size_t device) { sessions_[session] = {device}; }
    void remove(SessionId session) { sessions_.erase(session); }
    /// For `bytes` in all.
    void ask(SessionId session, std::uint64_t bytes) { sessions_.at(session).wanted = bytes; }
    /// It holds no more than `bytes` now, and waits for none.
    void holds(SessionId session, std::uint64_t bytes);
    Decisions decide();

    std::uint64_t held_by(SessionId session) const { return sessions_.at(session).held; }
    std::uint64_t held_on(std::size_t device) const;
    bool has_waiting() const;

private:
    struct Holder {
        std::size_t device = 0;
        std::uint64_t held = 0;
        std::optional<std::uint64_t> wanted;
        bool is_evicted = false;
    };

    bool compete(const Holder& one, const Holder& other) const { return total_ || one.device == other.device; }
    bool fits(const Holder& asker, std::uint64_t bytes) const;
    void break_deadlock(const Holder& oldest, Decisions& decisions);

    std::vector<std::uint64_t> by_device_;
    std::optional<std::uint64_t> total_;
    std::map<SessionId, Holder> sessions_;
};

}  // namespace pdlb::worker::service
