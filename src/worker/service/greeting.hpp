#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "worker/channel.hpp"
#include "worker/wire.hpp"

// How a connection to the service begins. Every client sends a Greeting and then an Opening. A program that attaches
// gets an AttachAnswer, a client that borrows a BorrowAnswer, and the others go on with the messages of messages.hpp.

namespace pdlb::worker::service {

/// Any change to a message of this folder or of platform/calls.hpp, or to a struct within one, needs a new number.
constexpr std::uint32_t protocol_version = 2;

/// pdlb's platform ends a program with this status once some of its work is lost.
constexpr int status_after_lost_work = 70;

/// This keeps its form in every version.
struct Greeting {
    std::uint32_t version = protocol_version;
    std::string release = this_release();
};

/// This keeps its form too, and is the first alternative of every answer.
struct Refusal {
    std::string reason;
    bool is_input_error = false;
};

/// From pdlb's OpenCL platform, with the descriptor of its process's memory if it `has_memory_file`.
struct Attach {
    std::uint64_t ticket = 0;
    std::string executable;
    bool needs_driver = false;
    bool has_memory_file = false;
};

/// From pdlb-run, pdlb-exec and pdlb-service.
struct Join {};

/// From a WorkerExecutor, for the resident service's standby worker. It comes with descriptors: the worker's end of a
/// session, and the client's memory, stdout, stderr and folder. The loan lasts until the client stops sending. The
/// service then kills the worker, unless that has left the session, and sends a LoanEnd.
struct Borrow {
    std::uint64_t inherited_state = 0;
};

constexpr std::size_t descriptors_of_loan = 5;

/// From pdlb's OpenCL platform, which is about to end its process. The service closes the connection once it knows.
struct Lost {
    std::uint64_t ticket = 0;
    std::string reason;
};

using Opening = std::variant<Join, Attach, Borrow, Lost>;

struct Lent {
    std::int32_t process = 0;
};

struct LoanEnd {
    std::int32_t signal = 0;
    std::int32_t status = 0;
};

using BorrowAnswer = std::variant<Refusal, Lent>;

/// Where a device is without pdlb's platform.
struct Driver {
    std::string library;
    std::string platform;
    std::uint64_t device = 0;  ///< Its position among the platform's.
};

/// A worker takes over the connection, for the calls of platform/calls.hpp.
struct Forwarded {};

using AttachAnswer = std::variant<Refusal, Driver, Forwarded>;

PDLB_WIRE_FIELDS(Greeting, it.version, it.release)
PDLB_WIRE_FIELDS(Refusal, it.reason, it.is_input_error)
PDLB_WIRE_FIELDS(Attach, it.ticket, it.executable, it.needs_driver, it.has_memory_file)
PDLB_WIRE_FIELDS(Lost, it.ticket, it.reason)
PDLB_WIRE_FIELDS(Driver, it.library, it.platform, it.device)

template <class Message>
void encode_message(const Message& message, std::string& bytes) {
    WireWriter{bytes}(message);
}

template <class Message>
void decode_message(std::string_view bytes, Message& message) {
    WireReader{bytes}(message);
    if constexpr (requires { is_sound(message); }) {
        if (!is_sound(message)) throw Error("a message is damaged");
    }
}

}  // namespace pdlb::worker::service
