#include "device/opencl/staging_slots.hpp"

#include <sys/mman.h>

#include <new>

#include "device/opencl/host_block.hpp"

namespace pdlb::device {
namespace {

std::shared_ptr<std::byte> map_huge_pages(std::size_t size) {
    std::size_t room = size + huge_page_bytes;
    void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    const std::shared_ptr<void> mapping(start, [room](void* pages) { munmap(pages, room); });
    // After a fork, an older Linux would give this process new pages, while the GPU went on using the old ones.
    if (madvise(start, room, MADV_DONTFORK) != 0) throw std::bad_alloc();
    std::align(huge_page_bytes, size, start, room);
    madvise(start, size, MADV_HUGEPAGE);  // Only a hint.
    return {mapping, static_cast<std::byte*>(start)};
}

}  // namespace

// While the driver pins, it stops all lanes. It takes seven times as long over pages that it must make, and has a cost
// for each buffer. So once a second slot is asked for, all lanes get theirs together.
std::shared_ptr<std::byte> StagingSlots::take() {
    if (!takes_our_pages_) return pinned_.allocate(slot_bytes);
    const std::lock_guard lock(mutex_);
    if (unused_.empty()) {
        const std::size_t count = made_ == 0 ? 1 : lanes_ - made_ % lanes_;
        std::shared_ptr<std::byte> pages = pages_ ? pages_(count * slot_bytes) : nullptr;
        if (!pages) pages = map_huge_pages(count * slot_bytes);
        copy_pool_.make_pages({pages.get(), count * slot_bytes});
        const std::shared_ptr<std::byte> all = pinned_.pin(pages, count * slot_bytes);
        for (std::size_t slot = 0; slot < count; ++slot) unused_.emplace_back(all, all.get() + slot * slot_bytes);
        made_ += count;
    }
    std::shared_ptr<std::byte> slot = std::move(unused_.back());
    unused_.pop_back();
    return slot;
}

}  // namespace pdlb::device
