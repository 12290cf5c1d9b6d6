#include "worker/client_copier.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>

#include "device/opencl/streaming_source.hpp"

namespace pdlb::worker {
namespace {

/// False where an access would end this process, as past the end of a mapped file; and always before Linux 5.14.
bool make_present(std::byte* start, std::size_t size, bool is_written) {
    static const auto page_bytes = std::uintptr_t(sysconf(_SC_PAGESIZE));
    const std::size_t before = reinterpret_cast<std::uintptr_t>(start) % page_bytes;
    return madvise(start - before, before + size, is_written ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

}  // namespace

ClientCopier::ClientCopier(std::shared_ptr<std::byte> staging, Descriptor socket, device::CopyPool& copy_pool)
    : staging_(std::move(staging)), socket_(std::move(socket)), copy_pool_(copy_pool), thread_([this] { serve(); }) {}

ClientCopier::~ClientCopier() {
    shutdown(socket_.get(), SHUT_RDWR);
    thread_.join();
}

void ClientCopier::serve() const {
    CopyRequest request;
    while (TEMP_FAILURE_RETRY(recv(socket_.get(), &request, sizeof request, MSG_WAITALL)) == sizeof request) {
        const char is_done = copy(request) ? 1 : 0;
        if (TEMP_FAILURE_RETRY(send(socket_.get(), &is_done, 1, MSG_NOSIGNAL)) != 1) break;
    }
    shutdown(socket_.get(), SHUT_RDWR);
}

bool ClientCopier::copy(const CopyRequest& request) const {
    if (request.offset > shared_staging_bytes || request.size > shared_staging_bytes - request.offset) return false;
    std::byte* const staged = staging_.get() + request.offset;
    const bool is_written = request.way == CopyRequest::Way::to_client;
    const device::StreamingSource source({is_written ? staged : request.address, request.size});
    std::atomic<bool> is_done = true;
    try {
        copy_pool_.share_out(request.size, [&](std::size_t start, std::size_t size) {
            if (make_present(request.address + start, size, is_written)) {
                source.read(start, {(is_written ? request.address : staged) + start, size});
            } else {
                is_done = false;
            }
        });
    } catch (const std::exception&) {
        return false;  // A helper could not start.
    }
    return is_done;
}

}  // namespace pdlb::worker
