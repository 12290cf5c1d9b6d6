#include "device/opencl/device_memory.hpp"

#include <algorithm>
#include <bit>
#include <cassert>

namespace pdlb::device {
namespace {

/// The next of 16 sizes in each doubling, so that jobs of nearly equal size can use each other's buffers.
std::size_t size_class(std::size_t size) {
    const std::size_t step = std::max<std::size_t>(std::bit_floor(size) / 16, 1024);
    return (size + step - 1) / step * step;
}

}  // namespace

DeviceBuffer::~DeviceBuffer() {
    if (reusable_bytes_ > 0) owner_.take_back(std::move(handle_), reusable_bytes_, slack_);
}

bool DeviceBuffer::overlaps(const DeviceBuffer& other) const {
    if (this == &other) return true;
    if (host_ != nullptr && other.host_ != nullptr)
        return std::less()(host_, other.host_ + other.size_) && std::less()(other.host_, host_ + size_);
    return allocation()() == other.allocation()() && offset_ < other.offset_ + other.size_ &&
           other.offset_ < offset_ + size_;
}

void DeviceBuffer::read(std::size_t offset, std::span<std::byte> out) const {
    try {
        const std::lock_guard lock(owner_.reading_back_);
        if (!out.empty()) owner_.read_back_.enqueueReadBuffer(handle(), CL_TRUE, offset, out.size(), out.data());
    } catch (const cl::Error& error) {
        throw Error("an earlier job's result cannot be read from its device: " + describe(error));
    }
}

void DeviceBuffer::write(std::span<const std::byte> bytes) {
    const std::lock_guard lock(owner_.reading_back_);
    owner_.read_back_.enqueueWriteBuffer(handle(), CL_FALSE, 0, bytes.size(), bytes.data());
    owner_.read_back_.finish();
}

DeviceMemory::DeviceMemory(cl::Context context, const cl::Device& device)
    : context_(std::move(context)),
      read_back_(context_, device),
      max_buffer_bytes_(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()) {}

std::shared_ptr<DeviceBuffer> DeviceMemory::allocate(std::size_t size, bool is_brief) {
    auto buffer = std::make_shared<DeviceBuffer>(*this, size);
    if (size == 0) return buffer;
    const std::size_t bytes = std::max(size, std::min(size_class(size), max_buffer_bytes_));
    {
        const std::lock_guard lock(mutex_);
        const auto spare = spares_.lower_bound(bytes);
        if (spare != spares_.end() && spare->first - bytes <= (is_brief ? slack_left_ : 0)) {
            assert(spare_bytes_ >= spare->first);
            spare_bytes_ -= spare->first;
            buffer->slack_ = spare->first - bytes;
            slack_left_ -= buffer->slack_;
            buffer->handle_ = std::move(spares_.extract(spare).mapped());
        }
    }
    if (buffer->handle_() == nullptr) buffer->handle_ = cl::Buffer(context_, CL_MEM_READ_WRITE, bytes);
    buffer->reusable_bytes_ = bytes + buffer->slack_;
    return buffer;
}

void DeviceMemory::allow_slack(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    slack_left_ += bytes;
}

std::shared_ptr<DeviceBuffer> DeviceMemory::adopt(std::unique_ptr<HostBlock> block) {
    std::shared_ptr<DeviceBuffer> buffer = borrow(block->bytes(), true);
    buffer->block_ = std::move(block);
    return buffer;
}

std::shared_ptr<DeviceBuffer> DeviceMemory::borrow(std::span<std::byte> memory, bool writable) {
    auto buffer = std::make_shared<DeviceBuffer>(*this, memory.size());
    if (memory.empty()) return buffer;
    const cl_mem_flags flags = CL_MEM_USE_HOST_PTR | (writable ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY);
    buffer->handle_ = cl::Buffer(context_, flags, memory.size(), memory.data());
    buffer->host_ = memory.data();
    return buffer;
}

std::shared_ptr<DeviceBuffer> DeviceMemory::part_of(std::shared_ptr<DeviceBuffer> whole, std::size_t offset,
                                                    std::size_t size) {
    assert(whole->arena_ == nullptr && offset + size <= whole->size_);
    auto part = std::make_shared<DeviceBuffer>(*this, size);
    const cl_buffer_region region{offset, size};
    part->handle_ = whole->handle_.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    part->host_ = whole->host_ != nullptr ? whole->host_ + offset : nullptr;
    part->arena_ = &whole->handle_;
    part->offset_ = offset;
    part->whole_ = std::move(whole);
    return part;
}

void DeviceMemory::take_back(cl::Buffer buffer, std::size_t bytes, std::size_t slack) {
    const std::lock_guard lock(mutex_);
    slack_left_ += slack;
    spares_.emplace(bytes, std::move(buffer));
    spare_bytes_ += bytes;
}

std::size_t DeviceMemory::spare_bytes() const {
    const std::lock_guard lock(mutex_);
    return spare_bytes_;
}

void DeviceMemory::keep_spares_within(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    assert(spares_.empty() == (spare_bytes_ == 0));
    while (spare_bytes_ > bytes) spare_bytes_ -= spares_.extract(std::prev(spares_.end())).key();
}

}  // namespace pdlb::device
