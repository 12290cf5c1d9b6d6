#include <algorithm>
#include <set>

#include "schedule/sharing/method.hpp"

namespace pdlb::schedule {
namespace {

/// The proxy's table of the nodes, by uptime × speed / (jobs + 1).
class SeasRanking {
public:
    explicit SeasRanking(const Roster& roster) : roster_(roster), statuses_(roster.size()), ranks_(roster.size()) {
        for (NodeId node = 0; node < roster.size(); ++node) set(node, {.uptime_s = roster[node].uptime_s});
    }

    void set(NodeId node, const NodeStatus& status) {
        all_.erase({ranks_[node], node});
        victims_.erase({ranks_[node], node});
        statuses_[node] = status;
        ranks_[node] = std::min(status.uptime_s, mains_uptime_s) * roster_[node].speed / (status.length + 1);
        all_.emplace(ranks_[node], node);
        if (status.length > 1) victims_.emplace(ranks_[node], node);
    }

    /// For job groups that are on their way, until the node next reports.
    void count(NodeId node, std::int64_t groups) {
        NodeStatus status = statuses_[node];
        status.length = std::uint32_t(std::max<std::int64_t>(1, status.length + groups));
        set(node, status);
    }

    NodeId best_for(const JobGroup& group, const Node& proxy) const {
        const auto best =
            std::ranges::find_if(all_, [&](const Entry& entry) { return proxy.accepts(entry.second, group); });
        return best == all_.end() ? proxy.id() : best->second;
    }

    /// Among the nodes that have job groups waiting.
    std::optional<NodeId> victim(SeasPlan::Victim choice, Node& proxy) const {
        if (victims_.empty()) return std::nullopt;
        if (choice == SeasPlan::Victim::best) return victims_.begin()->second;
        if (choice == SeasPlan::Victim::worst) return victims_.rbegin()->second;
        return std::next(victims_.begin(), std::ptrdiff_t(proxy.random_below(victims_.size())))->second;
    }

private:
    using Entry = std::pair<double, NodeId>;
    /// What a node without a battery is ranked by.
    static constexpr double mains_uptime_s = 24 * 3600;

    const Roster& roster_;
    std::vector<NodeStatus> statuses_;
    std::vector<double> ranks_;
    std::set<Entry, std::greater<>> all_;
    std::set<Entry, std::greater<>> victims_;
};

class Seas final : public Method {
public:
    Seas(Node& node, const SharingOptions& options, SeasPlan plan) : Method(node, options), plan_(plan) {
        if (node.id() == seas_proxy) ranking_.emplace(node.roster());
    }

    void arrive(std::size_t count) override {
        if (!ranking_) return node_.deal(count, Note::Kind::submit, [](const JobGroup&) { return seas_proxy; });
        NodeStatus own = node_.status();
        own.length -= std::uint32_t(count);
        ranking_->set(node_.id(), own);
        node_.deal(count, Note::Kind::transfer, [&](const JobGroup& group) {
            const NodeId best = ranking_->best_for(group, node_);
            ranking_->count(best, 1);
            return best;
        });
    }

    void handle(const Note& note) override {
        if (ranking_) ranking_->set(note.from, note.status);
        if (note.kind == Note::Kind::submit) {
            arrive(note.groups.size());
        } else if (note.kind == Note::Kind::want) {
            arrange_theft(note.from, note.number);
        } else if (note.kind == Note::Kind::ask) {
            yield(note.thief, note.number);
        } else if (note.kind == Note::Kind::grant) {
            end_theft(!note.groups.empty());
        }
    }

    double review() override {
        const bool is_idle = node_.length() == 0 && !node_.is_retired(node_.id());
        const bool steals = plan_.victim != SeasPlan::Victim::none && is_idle;
        if (steals && node_.now_s() >= steal_at_s_) {
            steal_at_s_ = HUGE_VAL;
            ranking_ ? arrange_theft(node_.id(), appetite_)
                     : node_.send({.kind = Note::Kind::want, .to = seas_proxy, .number = appetite_});
        }
        const double empty_at_s = node_.now_s() + node_.uptime_s();
        const bool has_changed =
            node_.length() != reported_length_ || std::abs(empty_at_s - reported_empty_at_s_) > options_.retry_s;
        if (!ranking_ && has_changed) {
            node_.send(seas_proxy, Note::Kind::report);
            reported_length_ = node_.length();
            reported_empty_at_s_ = empty_at_s;
        }
        return steals ? steal_at_s_ : HUGE_VAL;
    }

private:
    static constexpr std::uint32_t max_appetite = 1U << 20U;

    void arrange_theft(NodeId thief, std::uint32_t count) {
        ranking_->set(node_.id(), node_.status());
        const std::optional<NodeId> victim = ranking_->victim(plan_.victim, node_);
        if (!victim) return thief == node_.id() ? end_theft(false) : node_.send(thief, Note::Kind::grant);
        if (victim == node_.id()) return yield(thief, count);
        ranking_->count(*victim, -std::int64_t{count});
        node_.send({.kind = Note::Kind::ask, .to = *victim, .thief = thief, .number = count});
    }

    /// A victim keeps one job group, or two idle nodes could pass the last one to and fro.
    void yield(NodeId thief, std::uint32_t count) {
        node_.send(thief, Note::Kind::grant, node_.take_for(thief, std::min(count, std::max(node_.length(), 1U) - 1)));
        reported_length_.reset();  // The proxy has counted them all as gone.
    }

    void end_theft(bool succeeded) {
        steal_at_s_ = node_.now_s() + (succeeded ? 0 : options_.retry_s);
        if (succeeded && plan_.doubles) appetite_ = std::min(2 * appetite_, max_appetite);
    }

    SeasPlan plan_;
    std::optional<SeasRanking> ranking_;  // Only the proxy has one.
    double steal_at_s_ = 0;               // Infinite while a theft is under way.
    std::uint32_t appetite_ = 1;
    std::optional<std::uint32_t> reported_length_ = 0;
    double reported_empty_at_s_ = node_.uptime_s();
};

}  // namespace

std::unique_ptr<Method> make_seas(Node& node, const SharingOptions& options, SeasPlan plan) {
    return std::make_unique<Seas>(node, options, plan);
}

}  // namespace pdlb::schedule
