#include "opencl/transfer_queue.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/clock.hpp"

namespace pdlb::core {
namespace {

const std::size_t slot_bytes = (std::getenv("PDLB_X_SLOT") ? std::size_t(std::atoi(std::getenv("PDLB_X_SLOT"))) : 4096)
                               << 10U;
constexpr std::size_t staged_alignment = 256;
/// A sleep takes at least this long, so shorter waits only yield.
constexpr double shortest_sleep_s = 60e-6;
constexpr double longest_sleep_s = 1e-3;

}  // namespace

TransferQueue::TransferQueue(DeviceContext& device)
    : device_(device), queue_(device.context, device.device, CL_QUEUE_PROFILING_ENABLE) {}

TransferQueue::~TransferQueue() {
    try {
        for (const Slot& slot : slots_) {
            if (slot.memory != nullptr) queue_.enqueueUnmapMemObject(slot.pinned, slot.memory);
        }
        queue_.finish();
    } catch (const cl::Error&) {
        // A lost device takes no commands; releasing the buffers frees them all the same.
    }
}

void TransferQueue::pin() {
    if (device_.info.shares_host_memory) return;
    for (Slot& slot : slots_) pin(slot);
}

void TransferQueue::pin(Slot& slot) {
    if (slot.memory != nullptr) return;
    slot.pinned = cl::Buffer(device_.context, CL_MEM_ALLOC_HOST_PTR | CL_MEM_READ_WRITE, slot_bytes);
    slot.memory = static_cast<std::byte*>(
        queue_.enqueueMapBuffer(slot.pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, slot_bytes));
}

std::span<std::byte> TransferQueue::reserve(std::size_t size) {
    if (slots_.at(current_).used + size > slot_bytes) {
        slots_.at(current_).done = mark();
        current_ = (current_ + 1) % slots_.size();
        if (slots_.at(current_).done() != nullptr) wait(slots_.at(current_).done);
        empty(slots_.at(current_));
    }
    Slot& slot = slots_.at(current_);
    pin(slot);
    const std::span<std::byte> room(slot.memory + slot.used, size);
    slot.used += (size + staged_alignment - 1) / staged_alignment * staged_alignment;
    return room;
}

void TransferQueue::empty(Slot& slot) {
    for (const auto& [staged, destination] : slot.arrivals) {
        device_.crew.read(MemorySource(staged), 0, {destination, staged.size()});
    }
    slot.arrivals.clear();
    slot.done = cl::Event();
    slot.used = 0;
}

void TransferQueue::upload(const Source& source, std::size_t size, const DeviceBuffer& buffer, std::size_t offset) {
    if (size == 0) return;
    if (device_.info.shares_host_memory || (size > slot_bytes && !source.reads_pieces())) {
        const HostBlock whole(size);
        device_.crew.read(source, 0, whole.bytes());
        if (!device_.info.shares_host_memory) return upload(MemorySource(whole.bytes()), size, buffer, offset);
        queue_.enqueueWriteBuffer(buffer.handle(), CL_TRUE, offset, size, whole.bytes().data());
        return;
    }
    for (std::size_t sent = 0; sent < size; sent += slot_bytes) {
        const std::span<std::byte> staged = reserve(std::min(slot_bytes, size - sent));
        device_.crew.read(source, sent, staged);
        queue_.enqueueWriteBuffer(buffer.handle(), CL_FALSE, offset + sent, staged.size(), staged.data());
    }
}

void TransferQueue::download(const DeviceBuffer& buffer, std::size_t offset, std::span<std::byte> out) {
    if (out.empty()) return;
    if (device_.info.shares_host_memory) {
        // Where `out` is the buffer's own memory this copies nothing, and is how OpenCL promises that it is current.
        queue_.enqueueReadBuffer(buffer.handle(), CL_FALSE, offset, out.size(), out.data());
        return;
    }
    for (std::size_t asked = 0; asked < out.size(); asked += slot_bytes) {
        const std::span<std::byte> staged = reserve(std::min(slot_bytes, out.size() - asked));
        queue_.enqueueReadBuffer(buffer.handle(), CL_FALSE, offset + asked, staged.size(), staged.data());
        slots_.at(current_).arrivals.push_back({staged, &out[asked]});
    }
}

cl::Event TransferQueue::mark() {
    cl::Event event;
    queue_.enqueueMarkerWithWaitList(nullptr, &event);
    queue_.flush();
    return event;
}

void TransferQueue::wait(const cl::Event& event) const {
    if (device_.info.kind == DeviceKind::gpu && !std::getenv("PDLB_X_SPIN")) {
        const double start_s = now_s();
        while (event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() > CL_COMPLETE) {
            const double waited_s = now_s() - start_s;
            if (waited_s < shortest_sleep_s) {
                std::this_thread::yield();
            } else {  // In proportion, so that the sleep adds little to the wait.
                std::this_thread::sleep_for(std::chrono::duration<double>(std::min(waited_s / 16, longest_sleep_s)));
            }
        }
    }
    event.wait();  // Throws if a command failed.
}

void TransferQueue::drain() {
    slots_.at(current_).done = mark();
    for (std::size_t turn = 1; turn <= slots_.size(); ++turn) {
        Slot& slot = slots_.at((current_ + turn) % slots_.size());
        if (slot.done() != nullptr) wait(slot.done);
        empty(slot);
    }
    queue_.finish();  // Returns at once, but it is here that NVIDIA reports a kernel's fault.
    current_ = 0;
}

bool TransferQueue::abandon() noexcept {
    for (Slot& slot : slots_) slot.arrivals.clear();
    try {
        queue_.finish();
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

}  // namespace pdlb::core
