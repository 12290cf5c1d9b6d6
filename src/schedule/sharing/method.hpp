#pragma once

#include <memory>

#include "schedule/sharing/node.hpp"

namespace pdlb::schedule {

struct SharingOptions {
    /// A node with a longer queue is a sender, and one with a shorter queue a receiver.
    std::uint32_t threshold = 1;
    /// The most nodes that one search tries.
    std::uint32_t poll_limit = 5;
    /// Roughly how long a note and its answer take.
    double round_trip_s = 0.01;
    /// How long a node that found no partner waits before it looks again.
    double retry_s = 0.1;
};

/// One node's part in a way of sharing load. It acts only through its Node, which has the time.
class Method {
public:
    Method(Node& node, const SharingOptions& options) : node_(node), options_(options) {}
    virtual ~Method() = default;

    /// The node's `count` newest job groups have just entered the cluster.
    virtual void arrive(std::size_t /*count*/) {}
    /// The note's job groups are in the queue already. Every `ask` and `offer` must be answered, since none times out.
    virtual void handle(const Note&) {}
    /// Follows any run of events. Returns when it is next due if there is none; infinite for never.
    virtual double review() { return HUGE_VAL; }

protected:
    Node& node_;
    const SharingOptions options_;
};

std::unique_ptr<Method> make_auto_sharing(Node& node, const SharingOptions& options);
std::unique_ptr<Method> make_above_average(Node& node, const SharingOptions& options);
std::unique_ptr<Method> make_random_sharing(Node& node, const SharingOptions& options);

/// The methods that poll, as combinations of their halves.
struct PollingPlan {
    /// How a node that an arrival makes a sender finds a receiver: it polls in turn until one accepts, or polls several
    /// at once and takes the shortest queue.
    enum class Sender { none, first, shortest } sender = Sender::none;
    /// What a node does on becoming a receiver: it polls for a sender, or notifies the nodes that list it otherwise.
    enum class Receiver { none, asks, announces } receiver = Receiver::none;
    /// Whether it picks whom to poll from earlier notes, and not at random.
    bool keeps_lists = false;
};
std::unique_ptr<Method> make_polling(Node& node, const SharingOptions& options, PollingPlan plan);

struct SeasPlan {
    enum class Victim { none, random, best, worst } victim = Victim::none;
    bool doubles = false;
};
/// The node that places all of seas's work.
constexpr NodeId seas_proxy = 0;
std::unique_ptr<Method> make_seas(Node& node, const SharingOptions& options, SeasPlan plan);

}  // namespace pdlb::schedule
