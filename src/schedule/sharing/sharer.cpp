#include "schedule/sharing/sharer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pdlb/error.hpp"
#include "support/text.hpp"

namespace pdlb::schedule {
namespace {

struct NamedMethod {
    std::string name;
    std::function<std::unique_ptr<Method>(Node&, const SharingOptions&)> make;
};

const std::vector<NamedMethod>& named_methods() {
    using Sender = PollingPlan::Sender;
    using Receiver = PollingPlan::Receiver;
    using Victim = SeasPlan::Victim;
    const auto polling = [](PollingPlan plan) {
        return [plan](Node& node, const SharingOptions& options) { return make_polling(node, options, plan); };
    };
    const auto seas = [](SeasPlan plan) {
        return [plan](Node& node, const SharingOptions& options) { return make_seas(node, options, plan); };
    };
    static const std::vector<NamedMethod> methods{
        {"auto", make_auto_sharing},
        {"none", [](Node& node, const SharingOptions& options) { return std::make_unique<Method>(node, options); }},
        {"random", make_random_sharing},
        {"threshold", polling({Sender::first})},
        {"shortest", polling({Sender::shortest})},
        {"receiver", polling({Sender::none, Receiver::asks})},
        {"symmetric", polling({Sender::first, Receiver::asks})},
        {"above-average", make_above_average},
        {"stable-symmetric", polling({Sender::first, Receiver::asks, true})},
        {"stable-sender", polling({Sender::first, Receiver::announces, true})},
        {"seas", seas({})},
        {"seas-random", seas({Victim::random})},
        {"seas-best", seas({Victim::best})},
        {"seas-worst", seas({Victim::worst})},
        {"seas-random-doubling", seas({Victim::random, true})},
        {"seas-best-doubling", seas({Victim::best, true})},
        {"seas-worst-doubling", seas({Victim::worst, true})}};
    return methods;
}

const NamedMethod& method_named(std::string_view name) {
    const auto found = std::ranges::find(named_methods(), name, &NamedMethod::name);
    if (found != named_methods().end()) return *found;
    throw InputError(fmt::format("unknown sharing method '{}': did you mean '{}'? The methods are {}", name,
                                 nearest_name(name, sharing_names()), join(sharing_names())));
}

}  // namespace

std::vector<std::string> sharing_names() {
    std::vector<std::string> names;
    for (const NamedMethod& method : named_methods()) names.push_back(method.name);
    return names;
}

void check_sharing_name(std::string_view name) {
    method_named(name);
}

bool has_proxy(std::string_view name) {
    return name.starts_with("seas");
}

Sharer::Sharer(NodeId id, const Roster& roster, std::string_view method, const SharingOptions& options,
               std::uint64_t seed)
    : node_(id, roster, seed), method_(method_named(method).make(node_, options)), last_heir_(id) {}

void Sharer::arrive(const std::vector<JobGroup>& groups) {
    node_.add(groups);
    method_->arrive(groups.size());
    has_more_to_hand_back_ = true;
}

void Sharer::handle(const Note& note) {
    node_.set_retired(note.from, note.status.is_retired);
    node_.add(note.groups);
    method_->handle(note);
    if (!note.groups.empty() || note.kind == Note::Kind::presence) has_more_to_hand_back_ = true;
}

void Sharer::set_battery(double uptime_s, bool is_near_empty) {
    node_.set_uptime(uptime_s);
    if (is_near_empty == node_.is_retired(node_.id())) return;
    node_.set_retired(node_.id(), is_near_empty);
    node_.broadcast(Note::Kind::presence);
    has_more_to_hand_back_ = true;
}

/// A job group cannot go round for ever: whoever gets one from here learns that this node has retired.
void Sharer::hand_back() {
    const std::size_t nodes = node_.roster().size();
    node_.deal(node_.waiting(), Note::Kind::transfer, [&](const JobGroup& group) {
        for (std::size_t tried = 0; tried < nodes; ++tried) {
            last_heir_ = NodeId((last_heir_ + 1) % nodes);
            if (node_.accepts(last_heir_, group)) return last_heir_;
        }
        return node_.id();
    });
}

std::vector<Note> Sharer::settle() {
    if (std::exchange(has_more_to_hand_back_, false) && node_.is_retired(node_.id())) hand_back();
    due_s_ = method_->review();
    return node_.take_outbox();
}

}  // namespace pdlb::schedule
