#pragma once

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

struct Lineage;

/// The contents of a shared or kept buffer at one time.
struct DataVersion {
    /// The client's own copy. It is made once, and never changes.
    struct Copy {
        Block bytes;
        bool is_counted = false;  ///< In the cost of some lineage.
    };

    BufferRequest::Shared place;
    std::shared_ptr<Copy> copy = std::make_shared<Copy>();
    std::shared_ptr<Lineage> lineage;  ///< Null if the contents came to the client at once.

    /// Whether only a worker has the contents, if any does.
    bool lacks_copy() const;
};

/// A job that has run, and whose kept buffers stayed in its worker. It is under the executor's lock once it has ended.
struct Lineage {
    /// Of replaying the longest chain of jobs that ends here.
    struct Cost {
        std::size_t jobs = 0;
        std::size_t bytes = 0;  ///< That the client holds for them.
        double seconds = 0;
    };

    JobSpec job;                      ///< Its buffers have their first contents only if those are a fill.
    std::vector<DataVersion> inputs;  ///< By buffer.
    std::vector<std::pair<BufferIndex, std::shared_ptr<DataVersion::Copy>>> outputs;
    Cost cost;
    WorkerId holder = 0;
    std::optional<runtime::JobId> replay;  ///< The last to be submitted.
    bool is_replayed = false;

    /// An ordinary job that fills the copies of `outputs`. It must follow the replays of the inputs that lack theirs.
    JobSpec replay_job();
};

/// What a lineage of the job would cost, given what it reads by buffer. None if its kept buffers are to be copied to
/// the client: a replay might give other bytes, would cost too much, or would save little.
std::optional<Lineage::Cost> cost_of_lineage(const JobSpec& job, std::span<const DataVersion> read);

}  // namespace pdlb::worker
