#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "worker/recovery_policy.hpp"

// A kept buffer must outlive its worker, but to copy it to the client after each step of a solver would cost more than
// the step. So the client keeps the jobs that made it since its last copy, and replays them if a worker needs contents
// that it lacks (Zaharia et al., Resilient Distributed Datasets, 2012).

namespace pdlb::worker {

using Block = std::shared_ptr<std::byte[]>;

/// Its pages are allocated only when written.
Block reserve_block(std::size_t size);
Block copy_to_block(const std::byte* start, std::size_t size);
/// Contents for jobs to share. `owner` is the block that has these bytes, or null if they are the caller's.
std::shared_ptr<SharedData> share_bytes(std::span<const std::byte> bytes, const Block& owner = nullptr);

struct Lineage;

/// The contents of a shared or kept buffer at one time.
struct DataVersion {
    /// The client's own copy. It is made once, and never changes.
    struct Copy {
        Block bytes;
        bool is_charged = false;  ///< To some lineage.
    };

    BufferRequest::Shared place;
    std::shared_ptr<Copy> copy = std::make_shared<Copy>();
    std::shared_ptr<Lineage> lineage;  ///< Null if the contents came to the client at once.

    /// Whether only a worker has the contents, if any does. Only under the executor's lock.
    bool lacks_copy() const { return lineage && !copy->bytes; }
};

/// The bytes that a pool's lineages hold.
using LineageBytes = std::shared_ptr<std::atomic<std::size_t>>;

/// A job that has run, and whose kept buffers stayed in its worker. It is under the executor's lock once it has ended.
struct Lineage {
    JobSpec job;                      ///< Its buffers have their first contents only if those are a fill.
    std::vector<DataVersion> inputs;  ///< By buffer.
    std::vector<std::pair<BufferIndex, std::shared_ptr<DataVersion::Copy>>> outputs;
    std::size_t depth = 0;         ///< Of the longest chain of jobs that ends here.
    double seconds = 0;            ///< Of the slowest.
    std::shared_ptr<void> charge;  ///< Its part of the pool's `LineageBytes`.
    WorkerId holder = 0;
    std::optional<runtime::JobId> replay;  ///< The last to be submitted.

    /// An ordinary job that keeps the same buffers. All the inputs must have their copies.
    JobSpec replay_job() const;
};

/// For a job that keeps buffers, given what it reads by buffer. Null if those are to be copied to the client: a replay
/// might give other bytes, would cost too much, or would save little.
std::shared_ptr<Lineage> plan_lineage(const JobSpec& job, std::vector<DataVersion> read, const LineageBytes& held);

/// The bytes of the caller's memory that the job takes.
std::size_t lent_bytes_of(const JobSpec& job);

}  // namespace pdlb::worker
