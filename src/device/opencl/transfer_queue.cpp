#include "device/opencl/transfer_queue.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "device/opencl/commands.hpp"
#include "device/opencl/streaming_source.hpp"
#include "support/spin_wait.hpp"

namespace pdlb::device {
namespace {

/// Smaller slots cost more driver calls, and larger ones take longer to pin.
constexpr std::size_t slot_bytes = std::size_t{4} << 20U;
constexpr std::size_t staged_alignment = 256;
/// Reading this many unwanted bytes is quicker than a second transfer.
constexpr std::size_t skipped_in_download = std::size_t{64} << 10U;
/// A sleep takes at least this long, so shorter waits only yield.
constexpr double shortest_sleep_s = 60e-6;
constexpr double longest_sleep_s = 1e-3;
constexpr double between_looks_s = 8e-6;

}  // namespace

TransferQueue::TransferQueue(DeviceContext& device)
    : device_(device), timed_queue_(device.context, device.device, CL_QUEUE_PROFILING_ENABLE), queue_(timed_queue_) {}

TransferQueue::~TransferQueue() {
    for (const Slot& slot : slots_) {
        if (slot.memory != nullptr) unmap_quietly(queue_, slot.pinned, slot.memory);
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
    if (slot.memory != nullptr) return;
    slot.pinned = cl::Buffer(device_.context, CL_MEM_ALLOC_HOST_PTR | CL_MEM_READ_WRITE, slot_bytes);
    slot.memory = static_cast<std::byte*>(
        queue_.enqueueMapBuffer(slot.pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, slot_bytes));
}

const cl::CommandQueue& TransferQueue::queue() {
    send_open_transfer();
    ends_with_transfer_ = false;
    return queue_;
}

/// Room in the ring for a transfer of at most one slot, which joins the open one if it can.
std::span<std::byte> TransferQueue::stage(bool is_upload, const DeviceBuffer& buffer, std::size_t offset,
                                          std::size_t size) {
    ends_with_transfer_ = true;
    const std::size_t start = buffer.offset_in_allocation() + offset;
    if (open_ && open_->is_upload == is_upload && open_->allocation() == buffer.allocation()()) {
        const std::size_t end = open_->offset + open_->staged.size();
        // An upload may overwrite only the padding before a buffer.
        const std::size_t may_skip = !is_upload ? skipped_in_download : offset == 0 ? buffer.padding_before() : 0;
        Slot& slot = slots_.at(current_);
        if (start >= end && start - end <= may_skip && slot.used + (start - end) + size <= slot_bytes) {
            slot.used += start - end + size;
            open_->staged = {open_->staged.data(), slot.memory + slot.used};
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
    open_ = {is_upload, buffer.allocation(), start, {slot.memory + position, size}};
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

void TransferQueue::end_round() {
    if (const cl::Event last_round = std::exchange(round_end_, fence()); last_round() != nullptr) wait(last_round);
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
    const double start_s = now_s();
    do {
        const double waited_s = now_s() - start_s;
        if (waited_s < shortest_sleep_s) {
            spin_until([] { return false; }, between_looks_s);
        } else {  // In proportion, so that the sleep adds little to the wait.
            std::this_thread::sleep_for(std::chrono::duration<double>(std::min(waited_s / 12, longest_sleep_s)));
        }
    } while (!has_ended(event));
}

void TransferQueue::drain() {
    round_end_ = cl::Event();
    send_open_transfer();
    if (failure_) std::rethrow_exception(failure_);
    for (std::size_t turn = 1; turn <= slots_.size(); ++turn) empty(slots_.at((current_ + turn) % slots_.size()));
    const DriverGate::Turn turn(device_.gate);
    queue_.finish();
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
