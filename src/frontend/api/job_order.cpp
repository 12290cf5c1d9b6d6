#include "frontend/api/job_order.hpp"

#include <map>

namespace pdlb::api {

struct JobOrder::Node {
    bool is_join = false;
    bool has_ended = false;

    // Of a job.
    std::uint64_t added_at = 0;
    std::vector<Access> accesses;
    std::shared_ptr<const PoolLink> pool;
    bool is_submitted = false;
    bool is_held = false;
    runtime::Release release;  // Set while it is held.
    std::function<void()> prepare;

    // Of a job that does not succeed.
    Status status = Status::done;
    std::string name;
    std::shared_ptr<std::uint64_t> seen_at;  // Shared with the jobs that are skipped for it.

    std::shared_ptr<std::uint64_t>& shared_seen_at() {
        if (!seen_at) seen_at = std::make_shared<std::uint64_t>(UINT64_MAX);
        return seen_at;
    }
    bool was_seen_by(std::uint64_t time) const {
        return (seen_at && *seen_at <= time) || (added_at < pool->failures_seen_at && pool->failures_seen_at <= time);
    }
};

namespace {

using Node = JobOrder::Node;
using NodePointer = JobOrder::NodePointer;

constexpr std::size_t least_entries_to_sweep = 256;
/// A job that meets more entries than this merges them, or jobs like it would make a quadratic number of edges. Later
/// jobs may then wait for a few more earlier ones than they must.
constexpr std::size_t most_entries_apart = 256;

NodePointer new_join() {
    return std::make_shared<Node>(Node{.is_join = true, .has_ended = true});
}

/// Skipping a job ends it, which may release more. Those are left to the outermost call, or a long chain of jobs would
/// overflow the stack.
void hand_to_pools(const std::vector<NodePointer>& released) {
    thread_local std::vector<NodePointer>* outermost = nullptr;
    if (released.empty()) return;
    if (outermost != nullptr) {
        outermost->insert(outermost->end(), released.begin(), released.end());
        return;
    }
    std::vector<NodePointer> left = released;
    outermost = &left;
    while (!left.empty()) {
        std::map<std::shared_ptr<const PoolLink>, std::vector<runtime::Release>> by_pool;
        for (const NodePointer& node : std::exchange(left, {})) {
            if (node->prepare && node->release.why_skipped.empty()) node->prepare();
            by_pool[node->pool].push_back(std::move(node->release));
        }
        for (const auto& [pool, jobs] : by_pool) {
            if (const std::shared_ptr<runtime::Executor> executor = pool->executor.lock()) executor->release(jobs);
        }
    }
    outermost = nullptr;
}

}  // namespace

JobOrder& JobOrder::of_process() {
    static auto* const order = new JobOrder;  // Never destroyed: jobs may still end while the process exits.
    return *order;
}

/// Whether it is there, and not complete.
bool JobOrder::is_pending(const NodePointer& node) const {
    return node && (!node->has_ended || !graph_.is_ready(node));
}

void JobOrder::follow(const NodePointer& node, const NodePointer& earlier) {
    if (is_pending(earlier)) graph_.add_edge(earlier, node);
}

/// Makes `group` a node that is complete only when `member` is too.
void JobOrder::join(NodePointer& group, const NodePointer& member) {
    if (!is_pending(member) || group == member) return;
    if (!is_pending(group)) {
        group = member;
        return;
    }
    if (!group->is_join || graph_.has_followers(group)) {  // Those who wait for it already must not wait for more.
        const NodePointer earlier = std::exchange(group, new_join());
        follow(group, earlier);
    }
    follow(group, member);
}

std::shared_ptr<const std::uint64_t> JobOrder::Addition::count_writes(const AddressRange& range) {
    std::weak_ptr<std::uint64_t>& known = order_.write_counts_.emplace(range).first;
    std::shared_ptr<std::uint64_t> count = known.lock();
    if (!count) known = count = std::make_shared<std::uint64_t>();
    return count;
}

NodePointer JobOrder::Addition::add(runtime::Submission& job, std::vector<Access> accesses,
                                    std::shared_ptr<const PoolLink> pool, std::function<void()> prepare) {
    const NodePointer& node = added_.emplace_back(std::make_shared<Node>(Node{.added_at = order_.clock_++,
                                                                              .accesses = std::move(accesses),
                                                                              .pool = std::move(pool),
                                                                              .prepare = std::move(prepare)}));
    for (const Access& access : node->accesses) {
        if (access.writes) {
            order_.follow_for_writing(node, access.range);
        } else {
            order_.follow_for_reading(node, access.range);
        }
    }
    for (const Access& access : node->accesses) order_.record(node, access);
    job.is_held = node->is_held = node->prepare || !order_.graph_.is_ready(node) || order_.failure_before(*node);
    order_.graph_.hold(node);  // It waits for this object too, which may still have to give it its job handle.
    if (node->is_held) ++order_.held_;
    return node;
}

void JobOrder::Addition::note_submitted(Node& node, const runtime::JobHandle& submitted) {
    node.is_submitted = true;
    if (node.is_held) node.release.job = submitted;
}

JobOrder::Addition::~Addition() {
    std::vector<NodePointer> released;
    for (const NodePointer& node : added_) {
        if (!node->is_submitted) node->has_ended = true;
        if (order_.graph_.release(node)) order_.settle(node, released);
    }
    order_.sweep();
    lock_.unlock();
    hand_to_pools(released);
}

void JobOrder::follow_for_reading(const NodePointer& node, const AddressRange& range) {
    Readers& entry = reads_.emplace(range).first;
    if (std::exchange(entry.knows_writers, true)) return follow(node, entry.writers);
    std::size_t count = 0;
    writes_.visit_overlaps(range, [&](const AddressRange&, const NodePointer& writer) {
        join(entry.writers, writer);
        count += is_pending(writer) ? 1 : 0;
        return is_pending(writer);
    });
    follow(node, entry.writers);
    if (count <= most_entries_apart) return;
    writes_.cut(range);
    writes_.emplace(range).first = entry.writers;
}

void JobOrder::follow_for_writing(const NodePointer& node, const AddressRange& range) {
    writes_.visit_overlaps(range, [&](const AddressRange&, const NodePointer& writer) {
        follow(node, writer);
        return is_pending(writer);
    });
    std::size_t count = 0;
    reads_.visit_overlaps(range, [&](const AddressRange& found, const Readers& entry) {
        follow(node, entry.readers);
        count += is_pending(entry.readers) && !range.covers(found) ? 1 : 0;
        return is_pending(entry.readers);
    });
    if (count <= most_entries_apart) return;
    AddressRange hull = range;
    NodePointer all = new_join();
    reads_.visit_overlaps(range, [&](const AddressRange& found, const Readers& entry) {
        hull = {std::min(hull.begin, found.begin), std::max(hull.end, found.end)};
        follow(all, entry.readers);
        return false;
    });
    reads_.emplace(hull).first.readers = std::move(all);
}

void JobOrder::record(const NodePointer& node, const Access& access) {
    if (!access.writes) return join(reads_.emplace(access.range).first.readers, node);
    writes_.cut(access.range);
    writes_.emplace(access.range).first = node;
    reads_.visit_overlaps(access.range, [&](const AddressRange& range, Readers& entry) {
        if (access.range.covers(range)) return false;
        if (entry.knows_writers) join(entry.writers, node);
        return true;
    });
    write_counts_.visit_overlaps(access.range, [](const AddressRange&, const std::weak_ptr<std::uint64_t>& known) {
        const std::shared_ptr<std::uint64_t> count = known.lock();
        if (count) ++*count;
        return count != nullptr;
    });
}

void JobOrder::release(const NodePointer& node) {
    std::vector<NodePointer> released;
    {
        const std::lock_guard lock(mutex_);
        if (graph_.release(node)) settle(node, released);
    }
    hand_to_pools(released);
}

void JobOrder::end(const NodePointer& node, Status status, const std::string& name) {
    std::vector<NodePointer> released;
    {
        const std::lock_guard lock(mutex_);
        node->has_ended = true;
        node->status = status;
        if (status != Status::done) node->name = name;
        if (graph_.is_ready(node)) settle(node, released);
    }
    hand_to_pools(released);
}

/// For a node that waits for no other: releases its job, or else completes it, and so on with its followers.
void JobOrder::settle(NodePointer node, std::vector<NodePointer>& released) {
    std::vector<NodePointer> queue;
    for (std::size_t next = 0;; node = std::move(queue[next++])) {
        const bool was_held = std::exchange(node->is_held, false);
        if (was_held) --held_;
        if (node->has_ended) {
            if (was_held) node->release = {};
            record_end(node);
            for (NodePointer& follower : graph_.finish(node)) queue.push_back(std::move(follower));
        } else if (was_held) {
            if (const NodePointer failure = failure_before(*node)) {
                node->release.why_skipped =
                    runtime::explain_skip(failure->name, failure->status) + ": it reads what that job was to write";
                if (!node->seen_at) node->seen_at = failure->shared_seen_at();
            }
            released.push_back(node);
        }
        if (next == queue.size()) return;
    }
}

void JobOrder::record_end(const NodePointer& node) {
    for (const Access& access : node->accesses) {
        if (!access.writes || !node->is_submitted) continue;
        if (!access.has_gaps) failures_.cut(access.range);
        if (node->status != Status::done) failures_.emplace(access.range).first = node;
    }
}

/// An earlier job that failed to write what this one reads, unless the caller knew of that when it submitted this one.
NodePointer JobOrder::failure_before(const Node& node) {
    NodePointer found;
    for (const Access& access : node.accesses) {
        if (!access.reads) continue;
        failures_.visit_overlaps(access.range, [&](const AddressRange&, const NodePointer& failure) {
            if (!found && !failure->was_seen_by(node.added_at)) found = failure;
            return true;
        });
    }
    return found;
}

void JobOrder::note_seen(Node& node) {
    const std::lock_guard lock(mutex_);
    std::uint64_t& seen_at = *node.shared_seen_at();
    seen_at = std::min(seen_at, clock_);
}

void JobOrder::note_seen(PoolLink& pool) {
    const std::lock_guard lock(mutex_);
    pool.failures_seen_at = clock_;
}

/// Drops the entries that no longer matter, whenever the number of all has doubled.
void JobOrder::sweep() {
    const auto entries = [&] { return writes_.size() + reads_.size() + failures_.size() + write_counts_.size(); };
    if (entries() < sweep_at_) return;
    writes_.erase_if([&](const NodePointer& writer) { return !is_pending(writer); });
    reads_.erase_if([&](const Readers& entry) { return !is_pending(entry.readers); });
    if (held_ == 0) failures_.erase_if([&](const NodePointer& failure) { return failure->was_seen_by(clock_); });
    write_counts_.erase_if([](const std::weak_ptr<std::uint64_t>& count) { return count.expired(); });
    sweep_at_ = 2 * entries() + least_entries_to_sweep;
}

}  // namespace pdlb::api
