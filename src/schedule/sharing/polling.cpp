// The methods that compare a queue's length with a fixed threshold, and move one job group at a time.

#include <algorithm>
#include <set>

#include "schedule/sharing/directory.hpp"
#include "schedule/sharing/method.hpp"

namespace pdlb::schedule {
namespace {

class RandomSharing final : public Method {
public:
    using Method::Method;

    void arrive(std::size_t count) override {
        const std::size_t excess = node_.length() - std::min(node_.length(), options_.threshold);
        node_.deal(std::min(count, excess), Note::Kind::transfer, [&](const JobGroup& group) {
            const std::vector<NodeId> peer = node_.random_peers(group.moves < max_hops ? 1 : 0);
            return !peer.empty() && node_.accepts(peer[0], group) ? peer[0] : node_.id();
        });
    }
    void handle(const Note& note) override { arrive(note.groups.size()); }

private:
    static constexpr std::uint32_t max_hops = 2;
};

class Polling final : public Method {
public:
    Polling(Node& node, const SharingOptions& options, PollingPlan plan) : Method(node, options), plan_(plan) {
        if (plan.keeps_lists) directory_.emplace(node.id(), node.roster().size());
    }

    void arrive(std::size_t count) override {
        if (plan_.sender != PollingPlan::Sender::none) unplaced_ += count;
    }

    void handle(const Note& note) override {
        file(note.from, note.status);
        if (note.kind == Note::Kind::offer) {
            node_.send(note.from, Note::Kind::answer);
            if (!is_receiver()) note_misinformed(note.from);
        } else if (note.kind == Note::Kind::transfer) {
            note_misinformed(note.from);
        } else if (note.kind == Note::Kind::answer) {
            handle_answer(note);
        } else if (note.kind == Note::Kind::ask) {
            give(note.from, note.status, Note::Kind::grant, node_.take_for(note.from, is_sender() ? 1 : 0));
        } else if (note.kind == Note::Kind::grant) {
            is_asking_ = false;
            if (!note.groups.empty()) to_ask_.clear();
            ask_again_s_ = node_.now_s() + (note.groups.empty() ? options_.retry_s : 0);
        }
    }

    double review() override {
        look_for_receiver();
        if (plan_.receiver == PollingPlan::Receiver::asks) return look_for_sender();
        if (is_receiver()) {
            for (const NodeId peer : std::exchange(misinformed_, {})) node_.send(peer, Note::Kind::report);
        }
        return HUGE_VAL;
    }

private:
    using Role = Directory::Role;

    Role role_of(const NodeStatus& status) const {
        if (status.length > options_.threshold) return Role::sender;
        return status.length < options_.threshold && !status.is_retired ? Role::receiver : Role::ok;
    }
    bool is_sender() const { return role_of(node_.status()) == Role::sender; }
    bool is_receiver() const { return role_of(node_.status()) == Role::receiver; }

    void file(NodeId peer, const NodeStatus& status) {
        if (directory_) directory_->file(peer, role_of(status));
    }

    void give(NodeId peer, NodeStatus status, Note::Kind kind, std::vector<JobGroup> groups) {
        status.length += std::uint32_t(groups.size());
        file(peer, status);
        node_.send(peer, kind, std::move(groups));
    }

    /// Each arrival that leaves the queue above the threshold gets one search, and searches take turns.
    void look_for_receiver() {
        unplaced_ = std::min<std::size_t>(unplaced_, node_.length() - std::min(node_.length(), options_.threshold));
        if (answers_due_ > 0) return;
        if (!is_sender()) to_offer_.clear();
        if (to_offer_.empty() && unplaced_ > 0) {
            const std::size_t most = options_.poll_limit;
            to_offer_ = directory_ ? directory_->likely_receivers(most) : node_.random_peers(most);
            std::ranges::reverse(to_offer_);
            unplaced_ = to_offer_.empty() ? 0 : unplaced_ - 1;
        }
        while (!to_offer_.empty() && (answers_due_ == 0 || plan_.sender == PollingPlan::Sender::shortest)) {
            node_.send(to_offer_.back(), Note::Kind::offer);
            note_misinformed(to_offer_.back());
            to_offer_.pop_back();
            ++answers_due_;
        }
    }

    void handle_answer(const Note& note) {
        const bool is_shortest = !shortest_ || note.status.length < shortest_->second.length;
        if (role_of(note.status) == Role::receiver && is_shortest) shortest_ = {note.from, note.status};
        if (--answers_due_ > 0 || !shortest_) return;
        const auto [peer, status] = *std::exchange(shortest_, std::nullopt);
        std::vector<JobGroup> groups = node_.take_for(peer, is_sender() ? 1 : 0);
        if (groups.empty()) return;
        give(peer, status, Note::Kind::transfer, std::move(groups));
        to_offer_.clear();
    }

    /// A search begins whenever a job group ends, and again after a while if it failed.
    double look_for_sender() {
        if (is_asking_) return HUGE_VAL;
        if (!is_receiver()) {
            to_ask_.clear();
            return HUGE_VAL;
        }
        if (to_ask_.empty() && (node_.finished() != finished_ || node_.now_s() >= ask_again_s_)) {
            const std::size_t most = options_.poll_limit;
            to_ask_ = directory_ ? directory_->likely_senders(most) : node_.random_peers(most);
            std::ranges::reverse(to_ask_);
            finished_ = node_.finished();
            ask_again_s_ = node_.now_s() + options_.retry_s;
        }
        if (to_ask_.empty()) return ask_again_s_;
        node_.send(to_ask_.back(), Note::Kind::ask);
        to_ask_.pop_back();
        is_asking_ = true;
        return HUGE_VAL;
    }

    /// After a note that makes `peer` file this node as anything but a receiver.
    void note_misinformed(NodeId peer) {
        if (plan_.receiver == PollingPlan::Receiver::announces) misinformed_.insert(peer);
    }

    PollingPlan plan_;
    std::optional<Directory> directory_;

    std::size_t unplaced_ = 0;
    std::vector<NodeId> to_offer_;  // The next is last.
    std::size_t answers_due_ = 0;
    std::optional<std::pair<NodeId, NodeStatus>> shortest_;

    std::vector<NodeId> to_ask_;  // The next is last.
    bool is_asking_ = false;
    double ask_again_s_ = 0;
    std::size_t finished_ = 0;
    std::set<NodeId> misinformed_;  // The state vector: those that do not have this node among their receivers.
};

}  // namespace

std::unique_ptr<Method> make_random_sharing(Node& node, const SharingOptions& options) {
    return std::make_unique<RandomSharing>(node, options);
}

std::unique_ptr<Method> make_polling(Node& node, const SharingOptions& options, PollingPlan plan) {
    return std::make_unique<Polling>(node, options, plan);
}

}  // namespace pdlb::schedule
