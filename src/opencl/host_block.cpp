#include "opencl/host_block.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace pdlb::core {
namespace {

constexpr std::size_t least_guard_bytes = std::size_t{256} << 10U;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;
/// Read as any floating type this is tiny but not zero, so that adding to it and scaling it both change it.
constexpr std::byte gap_pattern{0x8D};

std::size_t round_up(std::size_t size, std::size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

bool holds_pattern(std::span<const std::byte> gap) {
    return gap.empty() || (gap[0] == gap_pattern && std::memcmp(gap.data(), gap.data() + 1, gap.size() - 1) == 0);
}

}  // namespace

HostBlock::HostBlock(std::size_t size) {
    static const auto page_bytes = std::size_t(sysconf(_SC_PAGESIZE));
    const std::size_t usable = round_up(size, page_bytes);
    // Guards cost only addresses. As large as the buffer, they also catch an index that is off by whole rows.
    const std::size_t guard = std::max(usable, least_guard_bytes);
    void* start = mmap(nullptr, usable + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mapping_ = {static_cast<std::byte*>(start), usable + 2 * guard};
    pages_ = mapping_.subspan(guard, usable);
    if (mprotect(pages_.data(), usable, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping_.data(), mapping_.size());
        throw std::bad_alloc();
    }
    if (usable >= huge_page_bytes) madvise(pages_.data(), usable, MADV_HUGEPAGE);  // Only a hint.
    bytes_ = pages_.subspan(usable - round_up(size, alignment), size);
    for (const auto gap : {gap_before(), gap_after()}) std::memset(gap.data(), int(gap_pattern), gap.size());
}

HostBlock::~HostBlock() {
    munmap(mapping_.data(), mapping_.size());
}

bool HostBlock::gaps_are_intact() const {
    return holds_pattern(gap_before()) && holds_pattern(gap_after());
}

}  // namespace pdlb::core
