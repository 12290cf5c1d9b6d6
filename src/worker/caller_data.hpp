#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "device/opencl/copy_pool.hpp"
#include "support/wakeup.hpp"
#include "worker/protocol.hpp"

namespace pdlb::worker {

/// Where each SharedData's latest contents lie in the client's memory, and the id under which workers keep copies.
/// Safe from any thread.
class SharedTable : public std::enable_shared_from_this<SharedTable> {
public:
    struct Version {
        BufferRequest::Shared place;
        std::shared_ptr<const void> owner;
    };

    /// `released` is raised when `take_released` has ids to give.
    explicit SharedTable(std::shared_ptr<const Wakeup> released) : wakeup_(std::move(released)) {}

    DataId new_id() { return ++last_id_; }
    /// Throws Error if the buffer's contents are nowhere in this process's memory.
    Version find(const BufferSpec& buffer);
    void publish(SharedData& data, Version version);
    /// The ids that workers may forget.
    std::vector<DataId> take_released();

private:
    void forget(const SharedData* data);

    const std::shared_ptr<const Wakeup> wakeup_;
    std::atomic<DataId> last_id_ = 0;
    std::mutex mutex_;
    std::unordered_map<const SharedData*, Version> versions_;
    std::vector<DataId> released_;
};

/// The client's side of one job's buffers. Whenever a worker dies, the job can run again from its first contents: what
/// the job reads is replaced only by `commit`, or once there is a snapshot of it.
class CallerData {
public:
    /// Both must outlive this.
    CallerData(const JobSpec& job, SharedTable& shared) : job_(job), shared_(shared), buffers_(job.buffers.size()) {}

    /// For each time that the job is sent. Throws Error, or std::bad_alloc.
    std::vector<BufferRequest> describe();
    /// Before host code changes the buffer's memory.
    void preserve(BufferIndex buffer);
    /// Once the job is done.
    void commit(std::span<const StagedRange> staged, device::CopyPool& copy_pool);

private:
    using Block = std::shared_ptr<std::byte[]>;

    struct Buffer {
        Block staging;
        Block snapshot;
        SharedTable::Version read;
        SharedTable::Version published;
    };

    bool is_written(const std::byte* start, std::size_t size) const;
    static void take_snapshot(Buffer& buffer, const std::byte* start, std::size_t size);

    const JobSpec& job_;
    SharedTable& shared_;
    std::vector<Buffer> buffers_;
};

}  // namespace pdlb::worker
