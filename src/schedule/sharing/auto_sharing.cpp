#include <algorithm>

#include "schedule/sharing/method.hpp"

namespace pdlb::schedule {
namespace {

/// A node with nothing waiting asks others for work, and gets the job groups that it would finish sooner than their
/// owner. An owner remembers whom it turned away, and offers them the next work that it gets. So new work finds an idle
/// node at once, and in a busy cluster, where nobody is turned away, nobody offers.
class AutoSharing final : public Method {
public:
    using Method::Method;

    void arrive(std::size_t count) override { offer(count); }

    void handle(const Note& note) override {
        if (note.kind == Note::Kind::ask) {
            std::vector<JobGroup> groups = share_for(note.from, note.status);
            std::erase(turned_away_, note.from);
            if (groups.empty() && note.status.length == 0) remember(note.from);
            const bool has_more = groups.size() == max_granted;
            node_.send(note.from, Note::Kind::grant, std::move(groups));
            if (has_more) offer_at_random();
        } else if (note.kind == Note::Kind::offer) {
            if (!invitation_ && would_help(note.status)) {
                invitation_ = note.from;
            } else {
                node_.send(note.from, Note::Kind::answer);
            }
        } else if (note.kind == Note::Kind::answer) {
            offer(1);
        } else if (note.kind == Note::Kind::grant) {
            is_asking_ = false;
            if (!note.groups.empty() && note.status.length > 1) lead_ = note.from;
        }
        if (!note.groups.empty()) offer(note.groups.size());
    }

    double review() override { return std::min(look_for_work(), look_for_help()); }

private:
    /// A thief must take in a whole grant before it starts on it.
    static constexpr std::size_t max_granted = 4096;
    /// Of job groups that are too long for the thief, before the search for shorter ones ends.
    static constexpr std::size_t max_passed_over = 32;
    static constexpr std::size_t max_remembered = 16;

    bool is_hungry() const { return node_.waiting() == 0 && !node_.is_retired(node_.id()); }

    bool would_help(const NodeStatus& other) const {
        const NodeStatus own = node_.status();
        const bool outlasts = own.backlog_s < own.uptime_s && other.backlog_s > other.uptime_s;
        return !own.is_retired && (node_.waiting() == 0 || other.backlog_s > 2 * own.backlog_s || outlasts);
    }

    void ask(NodeId peer) {
        node_.send(peer, Note::Kind::ask);
        is_asking_ = true;
    }

    /// After each change in the queue, a few asks in a row; then single ones, after ever longer pauses.
    double look_for_work() {
        const double now_s = node_.now_s();
        if (const std::uint32_t length = node_.length(); length != std::exchange(length_, length)) {
            // A node that is still running something looks ahead with a single ask.
            asks_left_ = length == 0 ? options_.poll_limit : 1;
            pause_s_ = options_.round_trip_s;
            ask_at_s_ = HUGE_VAL;
        }
        if (invitation_ && !is_asking_) ask(*std::exchange(invitation_, std::nullopt));
        if (!is_hungry() || is_asking_) return HUGE_VAL;
        if (asks_left_ == 0 && ask_at_s_ == HUGE_VAL) {
            pause_s_ = std::min(4 * pause_s_, options_.retry_s);
            ask_at_s_ = now_s + std::max(pause_s_, node_.backlog_s());
        }
        if (asks_left_ == 0 && now_s < ask_at_s_) return ask_at_s_;
        asks_left_ -= std::min(asks_left_, 1U);
        ask_at_s_ = HUGE_VAL;
        for (const NodeId peer : lead_ ? std::vector{*lead_} : node_.random_peers(1)) ask(peer);
        lead_.reset();
        return HUGE_VAL;
    }

    /// A node whose battery will not last cannot wait until others are idle.
    double look_for_help() {
        if (node_.waiting() == 0 || node_.backlog_s() <= node_.uptime_s()) return HUGE_VAL;
        if (node_.now_s() >= offer_at_s_) {
            offer_at_random();
            offer_at_s_ = node_.now_s() + options_.retry_s;
        }
        return offer_at_s_;
    }

    void offer_at_random() {
        for (const NodeId peer : node_.random_peers(1)) node_.send(peer, Note::Kind::offer);
    }

    void remember(NodeId peer) {
        if (turned_away_.size() == max_remembered) turned_away_.erase(turned_away_.begin());
        turned_away_.push_back(peer);
    }

    void offer(std::size_t count) {
        for (count = std::min<std::size_t>(count, std::max(node_.length(), 1U) - 1); count > 0 && !turned_away_.empty();
             --count) {
            node_.send(turned_away_.back(), Note::Kind::offer);
            turned_away_.pop_back();
        }
    }

    /// Evens out the two nodes' backlogs. Work that this node's battery would not last for goes too, if the thief's
    /// will.
    std::vector<JobGroup> share_for(NodeId thief, const NodeStatus& status) {
        double here_s = node_.backlog_s();
        double there_s = status.backlog_s + options_.round_trip_s;
        std::size_t granted = 0;
        std::size_t passed_over = 0;
        return node_.take([&](const JobGroup& group) {
            if (granted == max_granted || passed_over == max_passed_over) return Node::Choice::stop;
            if (!node_.accepts(thief, group)) return Node::Choice::leave;
            const double end_s = there_s + group.work / node_.roster()[thief].speed;
            const bool lasts_here = here_s <= node_.uptime_s();
            const bool lasts_there = end_s <= status.uptime_s;
            // An idle node may as well try: its uptime is only an estimate.
            const bool may_try = lasts_there || (!lasts_here && granted + status.length == 0);
            if (!may_try || (end_s >= here_s && (lasts_here || !lasts_there))) {
                ++passed_over;
                return Node::Choice::leave;
            }
            there_s = end_s;
            here_s -= group.work / node_.roster()[node_.id()].speed;
            ++granted;
            return Node::Choice::take;
        });
    }

    std::vector<NodeId> turned_away_;      // The latest is last.
    std::optional<NodeId> lead_;           // A node that is known to have had work to spare.
    std::optional<NodeId> invitation_;     // One whose offer is to be taken up.
    std::optional<std::uint32_t> length_;  // At the last review.
    std::uint32_t asks_left_ = 0;          // Before it pauses between them.
    bool is_asking_ = false;
    double pause_s_ = 0;
    double ask_at_s_ = HUGE_VAL;
    double offer_at_s_ = 0;
};

}  // namespace

std::unique_ptr<Method> make_auto_sharing(Node& node, const SharingOptions& options) {
    return std::make_unique<AutoSharing>(node, options);
}

}  // namespace pdlb::schedule
