#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "worker/lineage.hpp"

namespace pdlb::worker {

/// Large blocks that were reserved and not written, and cost only addresses. To map and unmap one for each job would
/// stop the copies that need this process's memory map. Safe from any thread.
class UntouchedBlocks {
public:
    /// As `reserve_block`.
    Block take(std::size_t size);
    /// For one from `take` that has not been written since.
    void keep(Block block, std::size_t size);

private:
    using Sized = std::pair<std::size_t, Block>;

    std::mutex mutex_;
    std::vector<Sized> blocks_;  // The oldest first.
    std::size_t bytes_ = 0;
};

}  // namespace pdlb::worker
