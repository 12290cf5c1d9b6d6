#include "io/formats/container_protocol.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "worker/wire.hpp"

namespace pdlb::io {

PDLB_WIRE_FIELDS(ArrayHints, it.type, it.shape, it.follows_depth)
PDLB_WIRE_FIELDS(StampedFile, it.path, it.stamp)
PDLB_WIRE_FIELDS(StoredArray, it.dataset, it.type, it.shape, it.is_complex, it.compression)
PDLB_WIRE_FIELDS(ContainerRequest, it.operation, it.container, it.path, it.dataset, it.slice, it.hints, it.saved)
PDLB_WIRE_FIELDS(ContainerAnswer, it.error, it.array, it.frames, it.linked)

void encode_message(const ContainerRequest& message, std::string& bytes) {
    worker::WireWriter{bytes}(message);
}

void decode_message(std::string_view bytes, ContainerRequest& message) {
    worker::WireReader{bytes}(message);
}

void encode_message(const ContainerReply& message, std::string& bytes) {
    worker::WireWriter{bytes}(message);
}

void decode_message(std::string_view bytes, ContainerReply& message) {
    worker::WireReader{bytes}(message);
}

bool send_data(int socket, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
        if (count <= 0) return false;
        bytes = bytes.subspan(std::size_t(count));
    }
    return true;
}

bool receive_data(int socket, std::span<std::byte> out) {
    while (!out.empty()) {
        const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, out.data(), out.size(), MSG_WAITALL));
        if (count <= 0) return false;
        out = out.subspan(std::size_t(count));
    }
    return true;
}

}  // namespace pdlb::io
