#pragma once

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "worker/lineage.hpp"

namespace pdlb::worker {

/// Large blocks that were reserved and never written, so they cost only addresses. To map and unmap one for each job
/// would stop the worker's copies, which share the lock of this process's memory map. Safe from any thread.
class UntouchedBlocks {
public:
    /// As `reserve_block`.
    Block take(std::size_t size) {
        if (!is_kept(size)) return reserve_block(size);
        std::unique_lock lock(mutex_);
        const auto found = std::ranges::find(blocks_, size, &Sized::first);
        if (found == blocks_.end()) {
            lock.unlock();
            return reserve_block(size);
        }
        Block block = std::move(found->second);
        blocks_.erase(found);
        return block;
    }

    void keep(Block block, std::size_t size) {
        if (!is_kept(size)) return;
        const std::lock_guard lock(mutex_);
        if (blocks_.size() == most_blocks) blocks_.erase(blocks_.begin());
        blocks_.emplace_back(size, std::move(block));
    }

private:
    using Sized = std::pair<std::size_t, Block>;
    static constexpr std::size_t most_blocks = 32;

    static bool is_kept(std::size_t size) { return size >= std::size_t{128} << 10U && size <= std::size_t{32} << 20U; }

    std::mutex mutex_;
    std::vector<Sized> blocks_;  // The oldest first.
};

}  // namespace pdlb::worker
