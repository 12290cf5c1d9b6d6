#include "worker/shared_staging.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pdlb/error.hpp"

namespace pdlb::worker {
namespace {

/// Below this, waking the client's thread and then this one costs what is saved.
constexpr std::size_t least_bytes = std::size_t{1} << 20U;

/// None if the socket is closed.
std::optional<CopyAnswer> ask(int socket, const CopyRequest& request) {
    if (TEMP_FAILURE_RETRY(send(socket, &request, sizeof request, MSG_NOSIGNAL)) != sizeof request) return std::nullopt;
    for (CopyAnswer answer = CopyAnswer::declined; TEMP_FAILURE_RETRY(recv(socket, &answer, 1, 0)) == 1;) {
        if (answer == CopyAnswer::done || answer == CopyAnswer::declined) return answer;
    }
    return std::nullopt;
}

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
        file_ = Descriptor(memfd_create("pdlb-staging", MFD_CLOEXEC | MFD_ALLOW_SEALING));
        // At its end, and sealed, it takes no `write` that was meant for a stream which the client has closed.
        const bool is_made = ftruncate(file_.get(), shared_staging_bytes) == 0 && lseek(file_.get(), 0, SEEK_END) > 0 &&
                             fcntl(file_.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) == 0;
        if (is_made) memory_ = map_shared_staging(file_.get());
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
        is_given_up_ = true;  // Too many files are open. Half an offer may have gone out, so no other may follow.
        return Descriptor();
    }
}

bool SharedStaging::copy(CopyRequest::Way way, const std::byte* address, std::span<const std::byte> staged) {
    if (staged.size() < least_bytes) return false;
    std::unique_lock lock(mutex_);
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(staged.data()) - reinterpret_cast<std::uintptr_t>(memory_.get());
    if (offset >= used_ || is_given_up_) return false;
    Descriptor socket = take_socket();
    lock.unlock();

    const CopyRequest request{way, const_cast<Address>(address), offset, staged.size()};
    const std::optional<CopyAnswer> answer = ask(socket.get(), request);
    lock.lock();
    if (answer) idle_sockets_.push_back(std::move(socket));
    is_given_up_ = is_given_up_ || !answer;
    return answer == CopyAnswer::done;
}

}  // namespace pdlb::worker
