#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "device/opencl/copy_pool.hpp"
#include "support/wakeup.hpp"
#include "worker/lineage.hpp"
#include "worker/untouched_blocks.hpp"

namespace pdlb::worker {

/// Where each SharedData's latest contents lie in the client's memory, and the id under which workers keep copies.
/// Safe from any thread.
class SharedTable : public std::enable_shared_from_this<SharedTable> {
public:
    /// `released` is raised when `take_released` has ids to give.
    SharedTable(std::shared_ptr<const Wakeup> released, bool is_for_one_worker)
        : has_one_worker(is_for_one_worker), wakeup_(std::move(released)) {}

    /// No other will need a kept buffer, so it gets neither a copy nor a lineage.
    const bool has_one_worker;
    /// For staging results. A job that overwrites a whole array turns out to need none.
    UntouchedBlocks staging;

    const LineageBytes& lineage_bytes() const { return lineage_bytes_; }
    DataId new_id() { return ++last_id_; }
    /// Throws Error if the buffer's contents are neither in this process's memory nor kept by a job of this pool.
    DataVersion find(const BufferSpec& buffer);
    /// The lineages of the job's kept buffers that have no copy, and that `worker` does not hold.
    std::vector<std::shared_ptr<Lineage>> missing_in(WorkerId worker, const JobSpec& job);
    void publish(SharedData& data, DataVersion version);
    /// The ids that workers may forget.
    std::vector<DataId> take_released();

private:
    void forget(const SharedData* data);

    const std::shared_ptr<const Wakeup> wakeup_;
    const LineageBytes lineage_bytes_ = std::make_shared<std::atomic<std::size_t>>(0);
    std::atomic<DataId> last_id_ = 0;
    std::mutex mutex_;
    std::unordered_map<const SharedData*, DataVersion> versions_;
    std::vector<DataId> released_;
};

/// The client's side of one job's buffers. Whenever a worker dies, the job can run again from its first contents: what
/// the job reads is replaced only by `commit`, or once there is a snapshot of it.
class CallerData {
public:
    /// Both must outlive this.
    CallerData(const JobSpec& job, SharedTable& shared) : job_(job), shared_(shared), buffers_(job.buffers.size()) {}

    /// For each time that the job is sent. Throws Error, or std::bad_alloc.
    std::vector<BufferRequest> describe(bool may_be_replayed = false);
    /// Says where and how long the job ran, before `commit`.
    void note_run(WorkerId worker, const std::string& device, double seconds);
    /// Before host code changes the buffer's memory.
    void preserve(BufferIndex buffer);
    /// Once the job is done.
    void commit(std::span<const StagedRange> staged, device::CopyPool& copy_pool);
    /// Then, under the executor's lock: gives the kept buffers that lacked a copy those that have come with this job.
    /// `replayed` is the lineage that it has replayed, or null.
    void hand_over_copies(Lineage* replayed);

private:
    struct Buffer {
        Block staging;
        Block snapshot;
        Block fetched;  // The contents of a kept buffer that it only reads.
        std::optional<DataVersion> read;
        std::optional<DataVersion> published;
    };

    bool is_written(const std::byte* start, std::size_t size) const;
    void describe_kept(std::span<BufferRequest> requests, bool may_be_replayed);
    void complete_lineage();

    const JobSpec& job_;
    SharedTable& shared_;
    std::vector<Buffer> buffers_;
    std::shared_ptr<Lineage> lineage_;  // Null if its kept buffers are copied to the client.
};

}  // namespace pdlb::worker
