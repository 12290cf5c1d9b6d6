#include "device/opencl/copy_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "support/spin_wait.hpp"

namespace pdlb::device {
namespace {

constexpr std::size_t least_piece_bytes = std::size_t{256} << 10U;
/// Threads that touch the same new huge page each clear one, or wait for the lock of its table.
constexpr std::size_t most_piece_bytes = std::size_t{2} << 20U;
constexpr std::size_t pieces_for_a_helper = 2;

void lock_awake(std::unique_lock<std::mutex>& lock) {
    if (!spin_until([&] { return lock.try_lock(); })) lock.lock();
}

std::byte* start_of_page(std::byte* address) {
    return address - reinterpret_cast<std::uintptr_t>(address) % std::size_t(getpagesize());
}

}  // namespace

struct CopyPool::Copy {
    const Piece& piece;
    std::size_t size;
    std::size_t piece_bytes;
    std::atomic<std::size_t> claimed = 0;
    std::atomic<unsigned> helpers = 0;  // Changed under the lock.
    std::atomic_flag failed;
    std::exception_ptr error;

    /// False if no piece was left.
    bool do_piece() {
        const std::size_t start = claimed.fetch_add(piece_bytes);
        if (start >= size) return false;
        try {
            piece(start, std::min(piece_bytes, size - start));
        } catch (...) {
            claimed = size;
            if (!failed.test_and_set()) error = std::current_exception();
        }
        return true;
    }
};

CopyPool::~CopyPool() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    wanted_.notify_all();
    for (std::thread& helper : helpers_) helper.join();
}

void CopyPool::read(const Source& source, std::size_t offset, std::span<std::byte> out) {
    if (out.size() < least_piece_bytes || !source.reads_pieces()) return source.read(offset, out);
    if (source.try_read_whole(offset, out)) return;
    share_out(out.size(),
              [&](std::size_t start, std::size_t size) { source.read(offset + start, out.subspan(start, size)); });
}

void CopyPool::write(ForeignMemory& memory, std::byte* address, std::span<const std::byte> bytes) {
    if (memory.try_write_whole(address, bytes)) return;
    share_out(bytes.size(),
              [&](std::size_t start, std::size_t size) { memory.write(address + start, bytes.subspan(start, size)); });
}

void CopyPool::share_out(std::size_t size, const Piece& piece) {
    const std::size_t useful_helpers = size / (least_piece_bytes * pieces_for_a_helper);
    if (useful_helpers == 0) return piece(0, size);

    Copy copy{piece, size, std::clamp(std::bit_floor(size / (limit_ / 2 + 1)), least_piece_bytes, most_piece_bytes)};
    std::unique_lock lock(mutex_, std::defer_lock);
    lock_awake(lock);
    const std::size_t wanted = std::min<std::size_t>(useful_helpers, limit_ - std::min(limit_, copying_ + 1));
    while (helpers_.size() < wanted) helpers_.emplace_back([this] { help(); });
    ++copying_;
    copies_.push_back(&copy);
    const std::size_t awake = spinning_;
    lock.unlock();
    if (wanted > 0) ++copies_begun_;
    for (std::size_t woken = awake; woken < wanted; ++woken) wanted_.notify_one();

    while (copy.do_piece()) continue;

    spin_until([&] { return copy.helpers == 0; });
    lock_awake(lock);
    --copying_;
    std::erase(copies_, &copy);
    helper_left_.wait(lock, [&] { return copy.helpers == 0; });
    if (copy.error) std::rethrow_exception(copy.error);
}

void CopyPool::make_pages(std::span<std::byte> memory) {
    if (memory.size() < 4 * most_piece_bytes) return;
    unsigned char is_there = 0;
    if (mincore(start_of_page(&memory[memory.size() / 2]), 1, &is_there) != 0 || (is_there & 1U) != 0) return;
    // This changes no byte. MADV_POPULATE_WRITE would hold the process's memory map, for which a driver's malloc then
    // waits for milliseconds, under the driver's own lock.
    share_out(memory.size(), [&](std::size_t start, std::size_t size) {
        for (std::size_t at = start; at < start + size; at += std::size_t(getpagesize()))
            __atomic_fetch_or(reinterpret_cast<volatile unsigned char*>(&memory[at]), 0, __ATOMIC_RELAXED);
    });
}

CopyPool::Copy* CopyPool::copy_in_need() const {
    if (copying_ >= limit_) return nullptr;
    const auto found = std::ranges::find_if(copies_, [](const Copy* copy) { return copy->claimed < copy->size; });
    return found == copies_.end() ? nullptr : *found;
}

/// A large transfer is a quick succession of copies, so a helper watches for the next before it sleeps.
void CopyPool::wait_for_copy(std::unique_lock<std::mutex>& lock) {
    const std::size_t seen = copies_begun_;
    if (copying_ + spinning_ < limit_ * 3 / 4) {  // Only where cores are to spare.
        ++spinning_;
        lock.unlock();
        spin_until([&] { return copies_begun_ != seen; });
        lock_awake(lock);
        --spinning_;
    }
    if (copies_begun_ == seen && !closing_ && copy_in_need() == nullptr) wanted_.wait(lock);
}

void CopyPool::help() {
    std::unique_lock lock(mutex_);
    while (!closing_) {
        Copy* copy = copy_in_need();
        if (copy == nullptr) {
            wait_for_copy(lock);
            continue;
        }
        ++copying_;
        ++copy->helpers;
        lock.unlock();
        while (copy->do_piece() && copying_ <= limit_) continue;
        lock_awake(lock);
        --copying_;
        if (--copy->helpers == 0) helper_left_.notify_all();
    }
}

}  // namespace pdlb::device
