#include "worker/channel.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "pdlb/error.hpp"

namespace pdlb::worker {
namespace {

constexpr std::size_t block_bytes = std::size_t{256} << 10U;
constexpr std::size_t max_descriptors = 8;
constexpr int first_spare_descriptor = 10;

struct alignas(cmsghdr) DescriptorSpace {
    std::array<char, CMSG_SPACE(max_descriptors * sizeof(int))> bytes{};
};

/// A job file's whole text passes through once, and must not stay behind as spare room.
void clear_and_shrink(std::string& bytes) {
    bytes.clear();
    if (bytes.capacity() > 1U << 20U) bytes.shrink_to_fit();
}

/// A copy that is no standard stream, even in a process that has closed those.
Descriptor spare_copy_of(int descriptor) {
    Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, first_spare_descriptor));
    if (!copy) throw Error("cannot make a socket: too many files are open");
    return copy;
}

}  // namespace

std::string this_release() {
    return PDLB_VERSION;
}

void Channel::finish_frame(std::size_t start) {
    const std::uint64_t size = outgoing_.size() - start - sizeof size;
    std::memcpy(&outgoing_[start], &size, sizeof size);
}

void Channel::attach(int descriptor) {
    attached_.emplace_back(outgoing_.size(), spare_copy_of(descriptor));
}

/// Sends the descriptors of one message, and the bytes up to the next message that has some.
ssize_t Channel::send_some() {
    std::size_t count = 0;
    while (count < attached_.size() && attached_[count].first == sent_) ++count;
    const std::size_t end = count < attached_.size() ? attached_[count].first : outgoing_.size();
    iovec bytes{&outgoing_[sent_], end - sent_};
    msghdr message{.msg_iov = &bytes, .msg_iovlen = 1};
    DescriptorSpace space;
    if (count > 0) {
        message.msg_control = space.bytes.data();
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        *header = {.cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        for (std::size_t index = 0; index < count; ++index) {
            const int number = attached_[index].second.get();
            std::memcpy(CMSG_DATA(header) + index * sizeof number, &number, sizeof number);
        }
    }
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &message, MSG_NOSIGNAL));
    if (sent > 0) attached_.erase(attached_.begin(), attached_.begin() + std::ptrdiff_t(count));
    return sent;
}

bool Channel::flush() {
    bool open = true;
    while (open && sent_ < outgoing_.size()) {
        const ssize_t count = send_some();
        if (count < 0 && errno == EAGAIN) return true;
        open = count >= 0;
        sent_ += open ? std::size_t(count) : 0;
    }
    clear_and_shrink(outgoing_);
    attached_.clear();
    sent_ = 0;
    return open;
}

bool Channel::receive(bool may_wait) {
    incoming_.erase(0, std::exchange(taken_, 0));
    if (incoming_.empty()) clear_and_shrink(incoming_);
    if (!block_) block_ = std::make_unique_for_overwrite<char[]>(block_bytes);
    iovec bytes{block_.get(), block_bytes};
    DescriptorSpace space;
    msghdr message{
        .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = space.bytes.data(), .msg_controllen = space.bytes.size()};
    const int flags = MSG_CMSG_CLOEXEC | (may_wait ? 0 : MSG_DONTWAIT);
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &message, flags));
    if (count <= 0) return count < 0 && errno == EAGAIN;
    incoming_.append(block_.get(), std::size_t(count));
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return true;
    for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(header) + at, sizeof number);
        Descriptor descriptor(number);
        if (number <= STDERR_FILENO) descriptor = Descriptor(fcntl(number, F_DUPFD_CLOEXEC, first_spare_descriptor));
        if (received_.size() < 2 * max_descriptors) received_.push_back(std::move(descriptor));
    }
    return true;
}

Descriptor Channel::take_descriptor() {
    if (received_.empty()) throw Error("a message lacks its descriptors, as when too many files are open");
    Descriptor first = std::move(received_.front());
    received_.pop_front();
    return first;
}

std::optional<std::string_view> Channel::next_frame() {
    const std::string_view rest = unread();
    std::uint64_t size = 0;
    if (rest.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, rest.data(), sizeof size);
    if (size > max_message_bytes_) throw Error("a message is too long");
    if (rest.size() - sizeof size < size) return std::nullopt;
    taken_ += sizeof size + size;
    return rest.substr(sizeof size, size);
}

std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());  // A failure shows when the ends are copied.
    const Descriptor first(ends[0]);
    const Descriptor second(ends[1]);
    return {spare_copy_of(first.get()), spare_copy_of(second.get())};
}

void set_blocking(int descriptor, bool blocks) {
    const int others = fcntl(descriptor, F_GETFL) & ~O_NONBLOCK;
    fcntl(descriptor, F_SETFL, blocks ? others : others | O_NONBLOCK);
}

Descriptor connect_to(const std::string& path) {
    Descriptor near_end = spare_copy_of(Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)).get());
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    if (TEMP_FAILURE_RETRY(connect(near_end.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0)
        return Descriptor();
    if (!own_peer_of(near_end.get())) throw Error(path + " belongs to another user's process");
    return near_end;
}

std::optional<pid_t> own_peer_of(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    const bool is_own = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
    return is_own ? std::optional(peer.pid) : std::nullopt;
}

}  // namespace pdlb::worker
