#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "support/files.hpp"
#include "worker/protocol.hpp"

namespace pdlb::worker {

/// One end of a stream socket that carries whole messages. Calls wait only if the descriptor blocks. Sending and
/// receiving may be on different threads.
class Channel {
public:
    explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

    template <class Message>
    void queue(const Message& message) {
        const std::size_t start = outgoing_.size();
        outgoing_.append(sizeof(std::uint64_t), '\0');
        encode_message(message, outgoing_);
        finish_frame(start);
    }
    /// Sends what it can of the queue. False if the other end has gone.
    bool flush();
    bool has_queued() const { return !outgoing_.empty(); }

    /// Reads some of what has arrived. False once the other end has gone and nothing is left.
    bool receive();
    /// The next message that has arrived whole.
    template <class Message>
    std::optional<Message> next() {
        const auto frame = next_frame();
        std::optional<Message> message;
        if (frame) decode_message(*frame, message.emplace());
        return message;
    }

    int descriptor() const { return socket_.get(); }

private:
    void finish_frame(std::size_t start);
    std::optional<std::string_view> next_frame();

    Descriptor socket_;
    std::string outgoing_;
    std::size_t sent_ = 0;
    std::string incoming_;
    std::size_t taken_ = 0;
};

}  // namespace pdlb::worker
