#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "device/opencl/device_context.hpp"
#include "device/opencl/host_fence.hpp"

namespace pdlb::device {

/// One lane's in-order command queue, and the way its data gets to and from the device.
///
/// A GPU's link is several times faster from pinned memory, but pinning is slow, so data passes through a small ring
/// of pinned slots: while one slot crosses the link, the host fills or empties the next. Small transfers share a slot,
/// and those that are neighbours on the device become one, so a batch of tiny jobs costs one each way.
///
/// NVIDIA's driver holds back a marker, and a launch that has an event, until other queues' kernels have ended. It does
/// not hold back a transfer, so `fence` is one. But a transfer that waits for kernels holds up other queues' transfers.
/// So while the device has `long_jobs`, the host waits for the kernels, by a HostFence, before it queues a transfer.
class TransferQueue {
public:
    explicit TransferQueue(DeviceContext& device);
    TransferQueue(const TransferQueue&) = delete;
    TransferQueue& operator=(const TransferQueue&) = delete;
    ~TransferQueue();

    /// For a command that is to follow the transfers so far.
    const cl::CommandQueue& queue();
    /// While it is drained: whether commands are to carry their times, which makes each launch on a GPU a third slower.
    void set_timed(bool timed);
    /// Pins the ring's first slots now; otherwise each is pinned on first use.
    void pin(std::size_t slots = SIZE_MAX);

    /// Sends the first `size` bytes of `source` to `offset`. The source is not needed after the call.
    void upload(const Source& source, std::size_t size, const DeviceBuffer& buffer, std::size_t offset = 0);
    /// As that, but `memory` must stay as it is until the next `drain` or `abandon`.
    void upload_borrowed(std::span<const std::byte> memory, const DeviceBuffer& buffer);
    /// `out` is complete after the next `drain`, and must stay valid until that or `abandon`. On a device with memory
    /// of its own, it may lie in `foreign` memory.
    void download(const DeviceBuffer& buffer, std::size_t offset, std::span<std::byte> out,
                  ForeignMemory* foreign = nullptr);

    /// Queues a fill after the transfers so far.
    void fill(const DeviceBuffer& buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern);

    /// An event that ends after all commands so far.
    cl::Event fence();
    /// Ends a round of commands, and waits for the round before it, so that commands do not pile up in the driver.
    void end_round();
    /// Lets the next `drain` sleep, by a fence unless the last command is a transfer.
    void end_with_transfer();
    /// Waits without keeping a core busy, as NVIDIA's own waits do.
    void wait(const cl::Event& event);
    /// Waits for everything. Commands after the last transfer should have been waited for, since that may spin.
    void drain();
    /// After an error: waits for what can still finish, and forgets the downloads. False if the device is lost.
    bool abandon() noexcept;

private:
    struct Arrival {
        std::span<const std::byte> staged;
        std::byte* destination = nullptr;
        ForeignMemory* foreign = nullptr;
    };

    struct Slot {
        std::shared_ptr<std::byte> memory;  // Null until it is pinned.
        std::size_t used = 0;
        cl::Event last_transfer;
        std::vector<Arrival> arrivals;
    };

    /// A transfer that is not yet queued, and may still grow. Its staged bytes end the current slot's, unless that is
    /// full.
    struct Transfer {
        bool is_upload = false;
        cl::Buffer allocation;
        std::size_t offset = 0;
        std::span<std::byte> staged;
    };

    /// A fence, or the host fence's count.
    using RoundEnd = std::variant<std::monostate, cl::Event, std::uint64_t>;

    bool goes_directly(std::span<const std::byte> memory) const;
    void pin(Slot& slot);
    std::span<std::byte> stage(bool is_upload, const DeviceBuffer& buffer, std::size_t offset, std::size_t size);
    void send_open_transfer();
    bool has_ended(const cl::Event& event);
    void empty(Slot& slot);
    std::optional<std::uint64_t> enqueue_host_fence();

    DeviceContext& device_;
    cl::CommandQueue timed_queue_;
    cl::CommandQueue untimed_queue_;  // Made on first use.
    cl::CommandQueue queue_;          // One of the two.
    std::array<Slot, 3> slots_;
    std::size_t current_ = 0;
    std::optional<Transfer> open_;
    bool ends_with_transfer_ = false;
    bool may_run_kernels_ = false;  // Commands have been queued since the last transfer or drain.
    std::optional<std::unique_ptr<HostFence>> host_fence_;  // Made on first use, if the driver can.
    RoundEnd round_end_;                                    // Empty if no round has ended since it was drained.
    std::shared_ptr<DeviceBuffer> fence_buffer_;            // Made on first use.
    std::exception_ptr failure_;  // Of a transfer, which may have been any job's of the batch.
};

}  // namespace pdlb::device
