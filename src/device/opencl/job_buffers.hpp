#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/opencl/lane.hpp"
#include "device/opencl/lane_arena.hpp"
#include "device/opencl/transfer_queue.hpp"

namespace pdlb::device {

/// How a job's kernels use its buffers.
struct BufferUse {
    std::size_t alignment = 1;
    std::vector<bool> written;  ///< By BufferIndex: some kernel may write it.
    const JobProfile* profile = nullptr;
};

/// One job's buffers on one device: the upload of their initial contents, and the download of their results.
class JobBuffers {
public:
    JobBuffers(DeviceContext& device, TransferQueue& transfers, LaneArena& arena, const JobSpec& job)
        : device_(device), transfers_(transfers), arena_(arena), job_(job) {}

    /// Takes over `decoded`, which is as in Attempt.
    void load(const BufferUse& use, const SharedLookup& shared, std::span<std::unique_ptr<HostBlock>> decoded);
    /// Before a write that tracing did not foresee: gives the job its own copy of a buffer that it was to only read.
    void make_writable(BufferIndex index);
    /// Unique in the process, and new whenever one of the buffers has been replaced.
    std::uint64_t generation();
    /// A buffer for the lane's own use, which lasts as long as the job's.
    std::shared_ptr<DeviceBuffer> zeroed(std::size_t size);
    /// Queues the downloads, which are complete once the transfers have drained.
    void fetch(const JobProfile& profile);
    /// After that: throws Error if a kernel wrote beside a buffer, and else completes the caller's outputs.
    void finish() const;

    /// Whether running the steps changes the caller's memory.
    bool writes_in_place() const { return writes_in_place_; }

    std::vector<std::shared_ptr<DeviceBuffer>> buffers;  ///< By BufferIndex.
    HostResults results;                                 ///< What `fetch` brings.

private:
    enum class Purpose { upload, other, outliving };

    std::shared_ptr<DeviceBuffer> blank(std::size_t size, Purpose purpose = Purpose::other);
    std::shared_ptr<DeviceBuffer> from_source(const Source& source, std::size_t size,
                                              Purpose purpose = Purpose::upload);
    std::shared_ptr<DeviceBuffer> from_block(std::unique_ptr<HostBlock> block, Purpose purpose = Purpose::upload);
    std::shared_ptr<DeviceBuffer> from_pattern(const Filled& filled, std::size_t size);
    std::shared_ptr<DeviceBuffer> from_caller(const Borrowed& borrowed, const BufferSpec& spec, const BufferUse& use);
    std::shared_ptr<DeviceBuffer> copy_of(const std::shared_ptr<DeviceBuffer>& original);
    std::shared_ptr<DeviceBuffer> from_shared(const BufferSpec& spec, bool written, const SharedLookup& shared,
                                              std::unique_ptr<HostBlock> decoded);
    std::span<std::byte> room_for_output(BufferIndex index);

    DeviceContext& device_;
    TransferQueue& transfers_;
    LaneArena& arena_;
    const JobSpec& job_;
    std::vector<std::shared_ptr<const void>> in_use_;  // By commands in the queue.
    std::vector<BufferIndex> only_lent_;               // Other jobs' or the caller's, to be read and not written.
    std::uint64_t generation_ = 0;                     // Zero until it is asked for.
    std::vector<std::pair<BufferIndex, std::byte*>> exports_;  // In host memory, with their places in foreign memory.
    bool writes_in_place_ = false;
};

}  // namespace pdlb::device
