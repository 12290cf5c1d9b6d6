// Reads its input as a connection to the service or to a worker would: as a stream of framed messages of one kind. The
// requests among them are then placed, on an invented machine.

#include <cstdint>

#include "worker/channel.hpp"
#include "worker/service/command_queue.hpp"
#include "worker/service/worker_messages.hpp"

namespace {

using namespace pdlb;
using namespace pdlb::worker;

/// What is accepted must be accepted again once it has been written.
template <class Message>
std::vector<Message> read_all(Channel& channel) {
    std::vector<Message> messages;
    while (std::optional<Message> message = channel.next<Message>()) {
        std::string bytes;
        encode_message(*message, bytes);
        [&]() noexcept { decode_message(bytes, messages.emplace_back()); }();
    }
    return messages;
}

void place(const service::Submit& submit) {
    const DeviceInfo gpu{.id = "gpu0", .kind = DeviceKind::gpu, .lanes = 3, .memory_bytes = 1U << 30U};
    service::CommandHistory history({});
    service::CommandQueue queue({{{.id = "cpu0", .memory_bytes = 1U << 30U}, gpu}, 4}, "auto", 1, 1e9, history);
    std::vector<service::Request> requests = submit.requests;
    std::erase_if(requests, [&](const service::Request& request) {
        return std::ranges::count(queue.allowed_for(request), true) == 0;
    });
    service::Ticket ticket = 0;
    for (const service::Request& request : requests) {
        queue.add({{++ticket, request}}, 0);
        history.add({request.key, {double(ticket), 1, 1e6, 1e6}});
        queue.revise(request.key.family, 0);
        queue.take(0);
    }
    queue.plan(requests);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size == 0) return 0;
    Channel channel(Descriptor(), service::max_message_bytes);
    channel.add_unread({reinterpret_cast<const char*>(data) + 1, size - 1});
    try {
        switch (data[0] % 4) {
            case 0:
                if (channel.next<service::Greeting>()) read_all<service::Opening>(channel);
                break;
            case 1:
                read_all<platform::Call>(channel);
                break;
            case 2:
                read_all<service::FromSession>(channel);
                break;
            default:
                for (const service::ClientMessage& message : read_all<service::ClientMessage>(channel)) {
                    if (const auto* submit = std::get_if<service::Submit>(&message)) place(*submit);
                }
        }
    } catch (const pdlb::Error&) {
        // A refusal is a right answer.
    }
    return 0;
}
