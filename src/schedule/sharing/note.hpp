#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

// What nodes know of each other, and what they say to each other.

namespace pdlb::schedule {

using NodeId = std::uint32_t;
using GroupId = std::uint32_t;
/// One bit for each kind of device that some job insists on.
using Abilities = std::uint64_t;

/// Jobs that move together, and only while none of them has started.
struct JobGroup {
    GroupId id = 0;
    std::uint32_t moves = 0;  ///< How often it has changed nodes.
    double work = 0;          ///< Its predicted seconds on a node of speed 1.
    Abilities needs = 0;
};

/// What every node knows of a node from the start.
struct NodeFacts {
    double speed = 1;
    Abilities abilities = 0;
    double uptime_s = HUGE_VAL;

    bool can_run(const JobGroup& group) const { return (group.needs & ~abilities) == 0; }
};

/// By NodeId.
using Roster = std::vector<NodeFacts>;

/// A node's state as it sends a note.
struct NodeStatus {
    std::uint32_t length = 0;    ///< Its waiting job groups, and one more if any is running.
    bool is_retired = false;     ///< Its battery is near empty, and it takes no work.
    double backlog_s = 0;        ///< Until it has done all that it has, by the predictions.
    double uptime_s = HUGE_VAL;  ///< Until its battery is empty.
};

struct Note {
    enum class Kind : std::uint8_t {
        transfer,        ///< Job groups that were not asked for.
        ask,             ///< For work.
        grant,           ///< The answer to `ask`, with job groups or none.
        offer,           ///< Of work.
        answer,          ///< To `offer`.
        report,          ///< Only its sender's status.
        too_high,        ///< This and the next three are above-average's.
        too_low,         //
        accept,          //
        change_average,  ///< To `number`.
        want,            ///< To the proxy of seas: find a victim for `number` job groups.
        submit,          ///< To the proxy of seas: place these.
        presence,        ///< Its sender has retired, or is back.
    };

    Kind kind = Kind::transfer;
    NodeId from = 0;
    NodeId to = 0;
    NodeId thief = 0;  ///< Whom an `ask` by the proxy of seas is for.
    std::uint32_t number = 0;
    NodeStatus status;
    std::vector<JobGroup> groups;
};

}  // namespace pdlb::schedule
