#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "opencl/device_context.hpp"

namespace pdlb::core {

/// One lane's in-order command queue, and the way its data gets to and from the device.
///
/// A GPU's link is several times faster from pinned memory, but pinning is slow, so data passes through a small ring
/// of pinned slots: while one slot crosses the link, the host fills or empties the next. Small transfers share a slot,
/// and nothing waits until the ring comes round, so a batch of tiny jobs costs one wait.
class TransferQueue {
public:
    explicit TransferQueue(DeviceContext& device);
    TransferQueue(const TransferQueue&) = delete;
    TransferQueue& operator=(const TransferQueue&) = delete;
    ~TransferQueue();

    const cl::CommandQueue& queue() const { return queue_; }
    /// Pins the whole ring now; otherwise each slot is pinned on first use.
    void pin();

    /// Sends the first `size` bytes of `source` to `offset`. The source is not needed after the call.
    void upload(const Source& source, std::size_t size, const DeviceBuffer& buffer, std::size_t offset = 0);
    /// `out` is complete after the next `drain`, and must stay valid until that or `abandon`.
    void download(const DeviceBuffer& buffer, std::size_t offset, std::span<std::byte> out);

    /// An event for the end of all that is queued so far.
    cl::Event mark();
    /// Waits without keeping a core busy, as NVIDIA's own waits do.
    void wait(const cl::Event& event) const;
    void drain();
    /// After an error: waits for what can still finish, and forgets the downloads. False if the device is lost.
    bool abandon() noexcept;

private:
    struct Arrival {
        std::span<const std::byte> staged;
        std::byte* destination = nullptr;
    };

    struct Slot {
        cl::Buffer pinned;
        std::byte* memory = nullptr;
        std::size_t used = 0;
        cl::Event done;  // Null while the slot is being filled, or is free.
        std::vector<Arrival> arrivals;
    };

    void pin(Slot& slot);
    std::span<std::byte> reserve(std::size_t size);
    void empty(Slot& slot);

    DeviceContext& device_;
    cl::CommandQueue queue_;
    std::array<Slot, 4> slots_;
    std::size_t current_ = 0;
};

}  // namespace pdlb::core
