#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "frontend/api/range_map.hpp"
#include "runtime/executor.hpp"
#include "support/dependency_graph.hpp"
#include "support/spin_wait.hpp"

namespace pdlb::api {

class JobLog;

/// What jobs and handles need of their pool, which they may outlive.
struct PoolLink {
    std::weak_ptr<runtime::Executor> executor;
    std::vector<std::string> device_ids;
    double opened_s = 0;
    std::shared_ptr<JobLog> log;
    bool is_isolated = false;
    std::uint64_t failures_seen_at = 0;  ///< Under JobOrder's lock: when the caller last waited for all, or cancelled.
};

/// How a job uses one range of memory.
struct Access {
    AddressRange range;
    bool reads = false;  ///< The job needs what is there when it starts.
    bool writes = false;
    bool has_gaps = false;  ///< So a write leaves some of the range as it was.
};

/// Runs jobs whose memory overlaps, with one of them writing, in the order of submission. There is one for the process,
/// since two pools can be given the same memory.
///
/// Each job is a node of a graph, and is held in its pool until the nodes before it are complete. A node is complete
/// when its job has ended and the nodes before it are complete, so a cancelled job still keeps its neighbours apart. A
/// join is a node with no job, which lets many jobs wait for many others through few edges.
///
/// A job that reads what an earlier job failed to write is skipped. The failure is remembered until the caller has seen
/// it, so that its timing makes no difference. Only then may the caller refill the memory, or free it.
class JobOrder {
public:
    struct Node;
    using NodePointer = std::shared_ptr<Node>;

    /// Adds jobs to the order. Nothing else changes the order while it exists, so its owner must not block.
    class Addition {
    public:
        explicit Addition(JobOrder& order) : order_(order), lock_(order.mutex_) {}
        Addition(const Addition&) = delete;
        Addition& operator=(const Addition&) = delete;
        ~Addition();

        /// Counts, for as long as it is held, the writes to `range` that are added.
        std::shared_ptr<const std::uint64_t> count_writes(const AddressRange& range);
        /// Sets `job.is_held` if the job must wait. `prepare`, if any, is called with no lock once the wait is over.
        NodePointer add(runtime::Submission& job, std::vector<Access> accesses, std::shared_ptr<const PoolLink> pool,
                        std::function<void()> prepare = nullptr);
        /// A job that has a `prepare` also waits for one call of `JobOrder::release`.
        void hold(const NodePointer& node) { order_.graph_.hold(node); }
        /// For each job that was added, once its pool has it. The others are taken out again.
        static void note_submitted(Node& node, const runtime::JobHandle& submitted);

    private:
        JobOrder& order_;
        std::unique_lock<SpinningMutex> lock_;
        std::vector<NodePointer> added_;
    };

    static JobOrder& of_process();

    void release(const NodePointer& node);
    /// Releases the jobs that waited only for this one.
    void end(const NodePointer& node, Status status, const std::string& name);
    /// The caller knows that the job does not succeed: jobs that are submitted from now on are not skipped for it.
    void note_seen(Node& node);
    /// Likewise for all the pool's jobs so far.
    void note_seen(PoolLink& pool);

private:
    /// The jobs that have read a range, and those that the next to read exactly that range must wait for.
    struct Readers {
        NodePointer readers;
        NodePointer writers;
        bool knows_writers = false;
    };

    bool is_pending(const NodePointer& node) const;
    void follow(const NodePointer& node, const NodePointer& earlier);
    void join(NodePointer& group, const NodePointer& member);
    void follow_for_reading(const NodePointer& node, const AddressRange& range);
    void follow_for_writing(const NodePointer& node, const AddressRange& range);
    void record(const NodePointer& node, const Access& access);
    void settle(NodePointer node, std::vector<NodePointer>& released);
    void record_end(const NodePointer& node);
    NodePointer failure_before(const Node& node);
    void sweep();

    SpinningMutex mutex_;
    DependencyGraph<NodePointer> graph_;
    std::uint64_t clock_ = 0;  // Counts the jobs that are added.
    std::size_t held_ = 0;
    std::size_t sweep_at_ = 0;
    RangeMap<NodePointer> writes_;  // The last writer of each address.
    RangeMap<Readers> reads_;
    RangeMap<NodePointer> failures_;  // Where the last writer that is complete did not succeed.
    RangeMap<std::weak_ptr<std::uint64_t>> write_counts_;
};

}  // namespace pdlb::api
