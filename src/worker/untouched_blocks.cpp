#include "worker/untouched_blocks.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace pdlb::worker {
namespace {

constexpr std::size_t most_kept_bytes = std::size_t{128} << 20U;

/// The allocator itself reuses smaller ones.
bool is_worth_keeping(std::size_t size) {
    return size >= std::size_t{128} << 10U && size <= most_kept_bytes / 4;
}

/// The deleter of a block that has given its pages back. It holds the block itself.
struct Emptied {
    Block block;
    void operator()(std::byte* /*start*/) { block.reset(); }
};

/// The allocator may have given it pages that were in use before.
Block emptied(Block block, std::size_t size) {
    if (std::get_deleter<Emptied>(block) != nullptr) return block;
    const auto page_bytes = std::size_t(getpagesize());
    std::byte* const start = block.get();
    if (void* pages = start; std::align(page_bytes, page_bytes, pages, size) != nullptr)
        madvise(pages, size - size % page_bytes, MADV_DONTNEED);
    return {start, Emptied{std::move(block)}};
}

}  // namespace

Block UntouchedBlocks::take(std::size_t size) {
    if (is_worth_keeping(size)) {
        const std::lock_guard lock(mutex_);
        if (const auto found = std::ranges::find(blocks_, size, &Sized::first); found != blocks_.end()) {
            Block block = std::move(found->second);
            blocks_.erase(found);
            bytes_ -= size;
            return block;
        }
    }
    return reserve_block(size);
}

void UntouchedBlocks::keep(Block block, std::size_t size) {
    if (!is_worth_keeping(size)) return;
    block = emptied(std::move(block), size);
    const std::lock_guard lock(mutex_);
    blocks_.emplace_back(size, std::move(block));
    for (bytes_ += size; bytes_ > most_kept_bytes; blocks_.erase(blocks_.begin())) bytes_ -= blocks_.front().first;
}

}  // namespace pdlb::worker
