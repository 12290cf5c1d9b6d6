#include "worker/client_copier.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <atomic>

#include "device/opencl/streaming_source.hpp"
#include "support/memory_map.hpp"

namespace pdlb::worker {

ClientCopier::ClientCopier(std::shared_ptr<std::byte> staging, Descriptor socket, device::CopyPool& copy_pool)
    : staging_(std::move(staging)), socket_(std::move(socket)), copy_pool_(copy_pool), thread_([this] { serve(); }) {}

ClientCopier::~ClientCopier() {
    shutdown(socket_.get(), SHUT_RDWR);
    thread_.join();
}

void ClientCopier::order_with_copies() {
    static std::atomic<unsigned> turns = 0;
    turns.fetch_add(1, std::memory_order_acq_rel);
}

void ClientCopier::serve() const {
    CopyRequest request;
    while (TEMP_FAILURE_RETRY(recv(socket_.get(), &request, sizeof request, MSG_WAITALL)) == sizeof request) {
        order_with_copies();
        const CopyAnswer answer = copy(request) ? CopyAnswer::done : CopyAnswer::declined;
        order_with_copies();
        if (TEMP_FAILURE_RETRY(send(socket_.get(), &answer, 1, MSG_NOSIGNAL)) != 1) break;
    }
    shutdown(socket_.get(), SHUT_RDWR);
}

bool ClientCopier::copy(const CopyRequest& request) const {
    if (request.offset > shared_staging_bytes || request.size > shared_staging_bytes - request.offset) return false;
    const std::span staged(staging_.get() + request.offset, request.size);
    const std::span own(request.address, request.size);
    const bool is_written = request.way == CopyRequest::Way::to_client;
    try {
        // A bad address, or a mapped file that is cut short meanwhile, must fail the job and not end this process.
        MemoryMap map;
        if (!map.allows(is_written ? 'w' : 'r', own) || !map.anonymous_mappings_of(own)) return false;
        copy_pool_.read(device::StreamingSource(is_written ? staged : own), 0, is_written ? own : staged);
        return true;
    } catch (const std::exception&) {
        return false;  // A helper could not start.
    }
}

}  // namespace pdlb::worker
