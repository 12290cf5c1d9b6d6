#include "device/opencl/host_block.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <new>
#include <vector>

namespace pdlb::device {
namespace {

constexpr std::size_t least_guard_bytes = std::size_t{256} << 10U;
/// Read as any floating type this is tiny but not zero, so that adding to it and scaling it both change it.
constexpr std::byte gap_pattern{0x8D};

std::size_t round_up(std::size_t size, std::size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

bool holds_pattern(std::span<const std::byte> gap) {
    return gap.empty() || (gap[0] == gap_pattern && std::memcmp(gap.data(), gap.data() + 1, gap.size() - 1) == 0);
}

/// Guards cost only addresses. As large as the buffer, they also catch an index that is off by whole rows.
std::size_t guard_for(std::size_t usable) {
    return std::max(usable, least_guard_bytes);
}

void unmap_pages(std::span<std::byte> pages) {
    munmap(pages.data() - guard_for(pages.size()), pages.size() + 2 * guard_for(pages.size()));
}

std::span<std::byte> map_pages(std::size_t usable) {
    void* start = mmap(nullptr, usable + 2 * guard_for(usable), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    const std::span pages(static_cast<std::byte*>(start) + guard_for(usable), usable);
    if (mprotect(pages.data(), usable, PROT_READ | PROT_WRITE) != 0) {
        unmap_pages(pages);
        throw std::bad_alloc();
    }
    if (usable >= huge_page_bytes) madvise(pages.data(), usable, MADV_HUGEPAGE);  // Only a hint.
    return pages;
}

/// The pages of the latest small blocks, for the next of their size. New pages fault one by one, and unmapping
/// interrupts every core.
class SparePages {
public:
    /// Never destroyed, since blocks may go while the process ends.
    static SparePages& of_process() {
        static auto* const spares = new SparePages;
        return *spares;
    }

    /// Empty if there are none of that size.
    std::span<std::byte> take(std::size_t size) {
        const std::lock_guard lock(mutex_);
        const auto found = std::ranges::find(spares_, size, &std::span<std::byte>::size);
        return found != spares_.end() ? remove(found) : std::span<std::byte>();
    }

    void keep(std::span<std::byte> pages) {
        if (pages.empty() || pages.size() > most_bytes / 4) return unmap_pages(pages);
        const std::lock_guard lock(mutex_);
        while (spares_.size() >= most_blocks || bytes_ + pages.size() > most_bytes)
            unmap_pages(remove(spares_.end() - 1));
        spares_.insert(spares_.begin(), pages);
        bytes_ += pages.size();
    }

private:
    using Spares = std::vector<std::span<std::byte>>;
    static constexpr std::size_t most_bytes = std::size_t{64} << 20U;
    static constexpr std::size_t most_blocks = 256;

    SparePages() { spares_.reserve(most_blocks); }  // So that `keep` cannot throw.

    std::span<std::byte> remove(Spares::iterator spare) {
        const std::span<std::byte> pages = *spare;
        spares_.erase(spare);
        bytes_ -= pages.size();
        return pages;
    }

    std::mutex mutex_;
    Spares spares_;  // The latest first.
    std::size_t bytes_ = 0;
};

}  // namespace

HostBlock::HostBlock(std::size_t size, Start start) {
    static const auto page_bytes = std::size_t(sysconf(_SC_PAGESIZE));
    const std::size_t usable = round_up(size, page_bytes);
    pages_ = SparePages::of_process().take(usable);
    if (pages_.empty()) {
        pages_ = map_pages(usable);
    } else if (start == Start::zeroed) {
        std::memset(pages_.data(), 0, usable);
    }
    bytes_ = pages_.subspan(usable - round_up(size, alignment), size);
    for (const auto gap : {gap_before(), gap_after()}) std::memset(gap.data(), int(gap_pattern), gap.size());
}

HostBlock::~HostBlock() {
    SparePages::of_process().keep(pages_);
}

bool HostBlock::gaps_are_intact() const {
    return holds_pattern(gap_before()) && holds_pattern(gap_after());
}

}  // namespace pdlb::device
