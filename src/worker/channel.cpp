#include "worker/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace pdlb::worker {
namespace {

/// A job file's whole text passes through once, and must not stay behind as spare room.
void clear_and_shrink(std::string& bytes) {
    bytes.clear();
    if (bytes.capacity() > 1U << 20U) bytes.shrink_to_fit();
}

}  // namespace

void Channel::finish_frame(std::size_t start) {
    const std::uint64_t size = outgoing_.size() - start - sizeof size;
    std::memcpy(&outgoing_[start], &size, sizeof size);
}

bool Channel::flush() {
    bool open = true;
    while (open && sent_ < outgoing_.size()) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(send(socket_.get(), &outgoing_[sent_], outgoing_.size() - sent_, MSG_NOSIGNAL));
        if (count < 0 && errno == EAGAIN) return true;
        open = count >= 0;
        sent_ += open ? std::size_t(count) : 0;
    }
    clear_and_shrink(outgoing_);
    sent_ = 0;
    return open;
}

bool Channel::receive() {
    incoming_.erase(0, std::exchange(taken_, 0));
    if (incoming_.empty()) clear_and_shrink(incoming_);
    std::array<char, 262144> block;
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket_.get(), block.data(), block.size(), 0));
    if (count > 0) incoming_.append(block.data(), std::size_t(count));
    return count > 0 || (count < 0 && errno == EAGAIN);
}

std::optional<std::string_view> Channel::next_frame() {
    const std::string_view rest = std::string_view(incoming_).substr(taken_);
    std::uint64_t size = 0;
    if (rest.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, rest.data(), sizeof size);
    if (rest.size() - sizeof size < size) return std::nullopt;
    taken_ += sizeof size + size;
    return rest.substr(sizeof size, size);
}

}  // namespace pdlb::worker
