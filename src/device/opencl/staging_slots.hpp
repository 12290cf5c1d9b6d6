#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "device/opencl/copy_pool.hpp"
#include "device/opencl/pinned_memory.hpp"

namespace pdlb::device {

/// The pinned memory through which one device's lanes stage their data. Safe from any thread.
class StagingSlots {
public:
    /// Smaller slots cost more driver calls, and larger ones take longer to pin.
    static constexpr std::size_t slot_bytes = std::size_t{4} << 20U;

    /// With `takes_our_pages`, the driver pins the memory that it is given for a buffer. That comes from `pages`, if it
    /// has any.
    StagingSlots(PinnedMemory& pinned, CopyPool& copy_pool, unsigned lanes, bool takes_our_pages, PageSource pages)
        : pinned_(pinned),
          copy_pool_(copy_pool),
          lanes_(lanes),
          takes_our_pages_(takes_our_pages),
          pages_(std::move(pages)) {}

    /// A forked child may lack the memory.
    std::shared_ptr<std::byte> take();

private:
    PinnedMemory& pinned_;
    CopyPool& copy_pool_;
    const unsigned lanes_;
    const bool takes_our_pages_;
    const PageSource pages_;
    std::mutex mutex_;
    std::size_t made_ = 0;
    std::vector<std::shared_ptr<std::byte>> unused_;
};

}  // namespace pdlb::device
