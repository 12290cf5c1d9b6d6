#include "device/opencl/transfer_queue.hpp"

#include <algorithm>

#include "device/opencl/commands.hpp"
#include "device/opencl/streaming_source.hpp"
#include "support/spin_wait.hpp"

namespace pdlb::device {
namespace {

constexpr std::size_t slot_bytes = StagingSlots::slot_bytes;
constexpr std::size_t staged_alignment = 256;
/// Reading this many unwanted bytes is quicker than a second transfer.
constexpr std::size_t skipped_in_download = std::size_t{64} << 10U;

}  // namespace

TransferQueue::TransferQueue(DeviceContext& device)
    : device_(device), timed_queue_(device.context, device.device, CL_QUEUE_PROFILING_ENABLE), queue_(timed_queue_) {}

TransferQueue::~TransferQueue() {
    try {
        if (slots_.front().memory) queue_.finish();  // A transfer may still use a slot.
    } catch (const cl::Error&) {
        // A lost device makes no more transfers.
    }
}

void TransferQueue::set_timed(bool timed) {
    try {
        if (!timed && untimed_queue_() == nullptr) untimed_queue_ = cl::CommandQueue(device_.context, device_.device);
        queue_ = timed ? timed_queue_ : untimed_queue_;
    } catch (const cl::Error&) {
        // The timed queue, which is in use, serves for everything.
    }
}

void TransferQueue::pin(std::size_t slots) {
    if (device_.info.shares_host_memory) return;
    for (Slot& slot : std::span(slots_).first(std::min(slots, slots_.size()))) pin(slot);
}

void TransferQueue::pin(Slot& slot) {
    if (!slot.memory) slot.memory = device_.staging_slots.take();
}

const cl::CommandQueue& TransferQueue::queue() {
    send_open_transfer();
    ends_with_transfer_ = false;
    may_run_kernels_ = true;
    return queue_;
}

/// Room in the ring for a transfer of at most one slot, which joins the open one if it can.
std::span<std::byte> TransferQueue::stage(bool is_upload, const DeviceBuffer& buffer, std::size_t offset,
                                          std::size_t size) {
    ends_with_transfer_ = true;
    if (std::exchange(may_run_kernels_, false)) {
        if (const std::optional<std::uint64_t> count = enqueue_host_fence()) (*host_fence_)->wait(*count);
    }
    const std::size_t start = buffer.offset_in_allocation() + offset;
    if (open_ && open_->is_upload == is_upload && open_->allocation() == buffer.allocation()()) {
        const std::size_t end = open_->offset + open_->staged.size();
        // An upload may overwrite only the padding before a buffer.
        const std::size_t may_skip = !is_upload ? skipped_in_download : offset == 0 ? buffer.padding_before() : 0;
        Slot& slot = slots_.at(current_);
        if (start >= end && start - end <= may_skip && slot.used + (start - end) + size <= slot_bytes) {
            slot.used += start - end + size;
            open_->staged = {open_->staged.data(), slot.memory.get() + slot.used};
            return open_->staged.last(size);
        }
    }
    send_open_transfer();
    std::size_t position = (slots_.at(current_).used + staged_alignment - 1) / staged_alignment * staged_alignment;
    std::size_t used = position + size;
    if (used > slot_bytes) {
        position = 0;
        // The queue is in order, so a download may overwrite uploads. That spares a slot's pinning, and cache space.
        if (!is_upload && size > slot_bytes / 2 && slots_.at(current_).arrivals.empty()) {
            used = slot_bytes;  // The host must not write where an upload may yet be read.
        } else {
            current_ = (current_ + 1) % slots_.size();
            empty(slots_.at(current_));
            used = size;
        }
    }
    Slot& slot = slots_.at(current_);
    pin(slot);
    slot.used = used;
    open_ = {is_upload, buffer.allocation(), start, {slot.memory.get() + position, size}};
    return open_->staged;
}

void TransferQueue::send_open_transfer() {
    if (!open_) return;
    const Transfer transfer = *std::exchange(open_, std::nullopt);
    const auto& [is_upload, allocation, offset, staged] = transfer;
    cl::Event& event = slots_.at(current_).last_transfer;
    try {
        const DriverGate::Turn turn(device_.gate);
        if (is_upload) {
            queue_.enqueueWriteBuffer(allocation, CL_FALSE, offset, staged.size(), staged.data(), nullptr, &event);
        } else {
            queue_.enqueueReadBuffer(allocation, CL_FALSE, offset, staged.size(), staged.data(), nullptr, &event);
        }
        queue_.flush();
    } catch (const cl::Error&) {
        failure_ = std::current_exception();
        throw;
    }
}

/// Waits for the slot's transfers, and hands over what they brought.
void TransferQueue::empty(Slot& slot) {
    if (slot.last_transfer() != nullptr) wait(slot.last_transfer);
    for (const auto& [staged, destination, foreign] : slot.arrivals) {
        if (foreign != nullptr) {
            device_.copy_pool.write(*foreign, destination, staged);
        } else {
            device_.copy_pool.read(StreamingSource(staged), 0, {destination, staged.size()});
        }
    }
    slot.arrivals.clear();
    slot.used = 0;
    if (slot.last_transfer() == nullptr) return;
    const DriverGate::Turn turn(device_.gate);
    slot.last_transfer = cl::Event();
}

void TransferQueue::upload(const Source& source, std::size_t size, const DeviceBuffer& buffer, std::size_t offset) {
    if (size == 0) return;
    if (device_.info.shares_host_memory || (size > slot_bytes && !source.reads_pieces())) {
        const HostBlock whole(size);
        device_.copy_pool.read(source, 0, whole.bytes());
        if (!device_.info.shares_host_memory) return upload(StreamingSource(whole.bytes()), size, buffer, offset);
        queue_.enqueueWriteBuffer(buffer.handle(), CL_TRUE, offset, size, whole.bytes().data());
        return;
    }
    for (std::size_t sent = 0; sent < size; sent += slot_bytes) {
        device_.copy_pool.read(source, sent, stage(true, buffer, offset + sent, std::min(slot_bytes, size - sent)));
    }
}

/// Small transfers are staged all the same, since they can then share one.
bool TransferQueue::goes_directly(std::span<const std::byte> memory) const {
    return memory.size() > skipped_in_download && device_.pinned->holds(memory);
}

void TransferQueue::upload_borrowed(std::span<const std::byte> memory, const DeviceBuffer& buffer) {
    if (!goes_directly(memory)) return upload(StreamingSource(memory), memory.size(), buffer);
    queue().enqueueWriteBuffer(buffer.handle(), CL_FALSE, 0, memory.size(), memory.data(), nullptr,
                               &slots_.at(current_).last_transfer);
}

void TransferQueue::download(const DeviceBuffer& buffer, std::size_t offset, std::span<std::byte> out,
                             ForeignMemory* foreign) {
    if (out.empty()) return;
    if (device_.info.shares_host_memory) {
        // Where `out` is the buffer's own memory this copies nothing, and is how OpenCL promises that it is current.
        // PoCL keeps no other copy, and takes as long over an empty command as over a small kernel.
        if (device_.is_pocl_cpu && offset == 0 && buffer.host() == out.data()) return;
        queue_.enqueueReadBuffer(buffer.handle(), CL_FALSE, offset, out.size(), out.data());
        return;
    }
    if (foreign == nullptr && goes_directly(out)) {
        queue().enqueueReadBuffer(buffer.handle(), CL_FALSE, offset, out.size(), out.data(), nullptr,
                                  &slots_.at(current_).last_transfer);
        return;
    }
    if (foreign == nullptr) device_.copy_pool.make_pages(out);
    for (std::size_t asked = 0; asked < out.size(); asked += slot_bytes) {
        const std::span<std::byte> staged =
            stage(false, buffer, offset + asked, std::min(slot_bytes, out.size() - asked));
        slots_.at(current_).arrivals.push_back({staged, &out[asked], foreign});
    }
}

void TransferQueue::fill(const DeviceBuffer& buffer, std::size_t offset, std::size_t size,
                         std::span<const std::byte> pattern) {
    const cl::CommandQueue& in_order = queue();
    const DriverGate::Turn turn(device_.gate);
    enqueue_fill(in_order, buffer.handle(), offset, size, pattern);
}

cl::Event TransferQueue::fence() {
    cl::Event event;
    if (device_.info.shares_host_memory) {
        queue_.enqueueMarkerWithWaitList(nullptr, &event);
        queue_.flush();
        return event;
    }
    if (!fence_buffer_) fence_buffer_ = device_.memory.allocate(sizeof(cl_int));
    stage(false, *fence_buffer_, 0, sizeof(cl_int));
    send_open_transfer();
    return slots_.at(current_).last_transfer;
}

/// None unless a transfer that waits for kernels could now wait long.
std::optional<std::uint64_t> TransferQueue::enqueue_host_fence() {
    if (device_.long_jobs == 0) return std::nullopt;
    if (!host_fence_) host_fence_ = HostFence::create(device_.context, device_.device);
    if (!*host_fence_) return std::nullopt;
    send_open_transfer();
    const DriverGate::Turn turn(device_.gate);
    return (*host_fence_)->enqueue(queue_);
}

void TransferQueue::end_round() {
    const std::optional<std::uint64_t> count = enqueue_host_fence();
    const RoundEnd last_round = std::exchange(round_end_, count ? RoundEnd(*count) : RoundEnd(fence()));
    if (const auto* event = std::get_if<cl::Event>(&last_round)) wait(*event);
    if (const auto* last_count = std::get_if<std::uint64_t>(&last_round)) {
        if (!(*host_fence_)->wait(*last_count)) wait(fence());
    }
}

void TransferQueue::end_with_transfer() {
    if (!ends_with_transfer_ && !device_.info.shares_host_memory) fence();
}

/// Throws if the command failed.
bool TransferQueue::has_ended(const cl::Event& event) {
    const DriverGate::Turn turn(device_.gate);
    if (event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE) return false;
    event.wait();
    return true;
}

void TransferQueue::wait(const cl::Event& event) {
    if (device_.info.kind == DeviceKind::cpu) return static_cast<void>(event.wait());
    if (has_ended(event)) return;
    {
        const DriverGate::Turn turn(device_.gate);
        queue_.flush();
    }
    poll_until([&] { return has_ended(event); });
}

void TransferQueue::drain() {
    round_end_ = {};
    send_open_transfer();
    if (failure_) std::rethrow_exception(failure_);
    for (std::size_t turn = 1; turn <= slots_.size(); ++turn) empty(slots_.at((current_ + turn) % slots_.size()));
    const DriverGate::Turn turn(device_.gate);
    queue_.finish();
    may_run_kernels_ = false;
    current_ = 0;
}

bool TransferQueue::abandon() noexcept {
    open_.reset();
    failure_ = nullptr;
    for (Slot& slot : slots_) {
        slot.arrivals.clear();
        slot.last_transfer = cl::Event();
    }
    try {
        drain();
        // Only a round trip shows that the device still answers.
        cl_int probe = 0;
        const std::shared_ptr<DeviceBuffer> buffer = device_.memory.allocate(sizeof probe);
        queue_.enqueueWriteBuffer(buffer->handle(), CL_TRUE, 0, sizeof probe, &probe);
        queue_.enqueueReadBuffer(buffer->handle(), CL_TRUE, 0, sizeof probe, &probe);
        return true;
    } catch (const cl::Error& error) {
        return error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
}

}  // namespace pdlb::device
