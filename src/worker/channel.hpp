#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.hpp"

namespace pdlb::worker {

/// pdlb's version, for the first message on a connection.
std::string this_release();

/// One end of a stream socket that carries whole messages, and descriptors with them. Calls wait only if the socket
/// blocks. Sending and receiving may be on different threads.
class Channel {
public:
    /// A message that claims to be longer than `max_message_bytes` makes `next` throw Error.
    explicit Channel(Descriptor socket, std::uint64_t max_message_bytes = UINT64_MAX)
        : socket_(std::move(socket)), max_message_bytes_(max_message_bytes) {}

    template <class Message>
    void queue(const Message& message) {
        const std::size_t start = outgoing_.size();
        outgoing_.append(sizeof(std::uint64_t), '\0');
        encode_message(message, outgoing_);
        finish_frame(start);
    }
    /// A copy of `descriptor` reaches the other end no later than the next message. Throws Error.
    void attach(int descriptor);
    /// Sends what it can of the queue. False if the other end has gone.
    bool flush();
    bool has_queued() const { return !outgoing_.empty(); }

    /// Reads some of what has arrived. False once the other end has gone and nothing is left.
    bool receive(bool may_wait = true);
    /// The next message that has arrived whole. Throws Error if it is damaged.
    template <class Message>
    std::optional<Message> next() {
        const auto frame = next_frame();
        std::optional<Message> message;
        if (frame) decode_message(*frame, message.emplace());
        return message;
    }
    /// On a socket that blocks, waits for the next message. None if the other end has gone.
    template <class Message>
    std::optional<Message> await() {
        for (;;) {
            if (auto message = next<Message>()) return message;
            if (!receive()) return std::nullopt;
        }
    }
    /// The first that was attached and has not been taken. Throws Error if there is none.
    Descriptor take_descriptor();

    /// What has arrived and has not been taken, so that a channel in another process can go on with it.
    std::string_view unread() const { return std::string_view(incoming_).substr(taken_); }
    void add_unread(std::string_view bytes) { incoming_ += bytes; }

    int descriptor() const { return socket_.get(); }

private:
    void finish_frame(std::size_t start);
    std::optional<std::string_view> next_frame();
    ssize_t send_some();

    Descriptor socket_;
    std::uint64_t max_message_bytes_;
    std::string outgoing_;
    std::size_t sent_ = 0;
    std::deque<std::pair<std::size_t, Descriptor>> attached_;  // Each with the position of its message.
    std::string incoming_;
    std::size_t taken_ = 0;
    std::deque<Descriptor> received_;
    std::unique_ptr<char[]> block_;
};

/// Two connected sockets that block. Throws Error.
std::pair<Descriptor, Descriptor> socket_pair();
/// Makes calls on the descriptor, and on its copies, wait or return at once.
void set_blocking(int descriptor, bool blocks);

/// Empty if nothing listens there. Throws Error if another user's process does.
Descriptor connect_to(const std::string& path);
/// The process at the other end of a Unix socket. None if it is another user's.
std::optional<pid_t> own_peer_of(int socket);

}  // namespace pdlb::worker
