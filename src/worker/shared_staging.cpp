#include "worker/shared_staging.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pdlb/error.hpp"

namespace pdlb::worker {
namespace {

/// Below this, waking the client's thread and then this one costs what is saved.
constexpr std::size_t least_bytes = std::size_t{1} << 20U;

}  // namespace

std::shared_ptr<std::byte> map_shared_staging(int file) {
    void* const start = mmap(nullptr, shared_staging_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED) return nullptr;
    madvise(start, shared_staging_bytes, MADV_DONTFORK);  // Otherwise a child only keeps the memory in use for longer.
    return {static_cast<std::byte*>(start), [](std::byte* pages) { munmap(pages, shared_staging_bytes); }};
}

std::shared_ptr<std::byte> SharedStaging::allocate(std::size_t size) {
    const std::lock_guard lock(mutex_);
    if (!file_) {
        file_ = Descriptor(memfd_create("pdlb-staging", MFD_CLOEXEC));
        if (ftruncate(file_.get(), shared_staging_bytes) == 0) memory_ = map_shared_staging(file_.get());
    }
    if (!memory_ || size > shared_staging_bytes - used_) return nullptr;
    return {memory_, memory_.get() + std::exchange(used_, used_ + size)};
}

/// With the lock held. It is empty if there is none.
Descriptor SharedStaging::take_socket() {
    if (!idle_sockets_.empty()) {
        Descriptor socket = std::move(idle_sockets_.back());
        idle_sockets_.pop_back();
        return socket;
    }
    try {
        auto [near_end, far_end] = socket_pair();
        offer_(file_.get(), far_end.get());
        return std::move(near_end);
    } catch (const Error&) {
        return Descriptor();  // Too many files are open.
    }
}

bool SharedStaging::copy(CopyRequest::Way way, const std::byte* address, std::span<const std::byte> staged) {
    if (staged.size() < least_bytes) return false;
    std::unique_lock lock(mutex_);
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(staged.data()) - reinterpret_cast<std::uintptr_t>(memory_.get());
    if (offset >= used_ || has_lost_client_) return false;
    Descriptor socket = take_socket();
    lock.unlock();

    const CopyRequest request{way, const_cast<Address>(address), offset, staged.size()};
    char is_done = 0;
    const bool is_answered =
        TEMP_FAILURE_RETRY(send(socket.get(), &request, sizeof request, MSG_NOSIGNAL)) == sizeof request &&
        TEMP_FAILURE_RETRY(recv(socket.get(), &is_done, 1, 0)) == 1;
    lock.lock();
    if (is_answered) idle_sockets_.push_back(std::move(socket));
    has_lost_client_ = has_lost_client_ || !is_answered;
    return is_done != 0;
}

}  // namespace pdlb::worker
