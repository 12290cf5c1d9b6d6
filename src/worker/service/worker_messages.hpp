#pragma once

#include "predict/job_work.hpp"
#include "worker/platform/calls.hpp"
#include "worker/service/messages.hpp"

// What passes between the service and its workers. A worker has one socket for itself, and one for each session.

namespace pdlb::worker::service {

/// The service's first message to a worker, unless that only lists the devices.
struct OpenDevice {
    std::string id;
};

/// How far a session is kept from others.
enum class Isolation : std::uint8_t {
    none,
    exclusive,  ///< Its worker has no other session meanwhile, and so can be killed for it.
    complete,   ///< Its worker never has another, before or after.
};

/// A session that has left its worker. The contents of its memory are in a file that goes with it.
struct SavedSession {
    std::vector<platform::Call> calls;  ///< They make its objects again. Their host addresses are in that file.
    std::uint64_t commands = 0;         ///< That it has been sent.
    platform::Answer progress;          ///< What its client has yet to hear.
    std::optional<platform::Call> next;
    std::string unread;
};

/// It comes with descriptors: the session's own socket, the client's socket, the client's memory or /dev/null, and the
/// file of a saved session.
struct ServeClient {
    std::int32_t process = 0;
    bool tune = true;
    bool is_known = false;  ///< Its command's times are, so its launches need not be timed.
    Isolation isolation = Isolation::none;
    std::uint64_t bytes = 0;  ///< Of the device's memory, that it may use.
    std::optional<SavedSession> saved;
};

using ToWorker = std::variant<OpenDevice, ServeClient>;

/// A worker's first message.
struct Offer {
    std::vector<DeviceInfo> devices;
    std::vector<Driver> drivers;
};

using FromWorker = std::variant<Refusal, Offer>;

/// What a session needs before it can go on. The answer is a Grant, or Leave.
struct Need {
    std::uint64_t bytes = 0;
    Isolation isolation = Isolation::none;
};

/// The session needs only this much memory from now on.
struct Return {
    std::uint64_t bytes = 0;
};

/// What a session has done. It is sent once, before the session ends or leaves.
struct Usage {
    std::string failure;
    bool needs_driver = false;
    bool has_asked_device_type = false;
    std::vector<std::string> warnings;
    std::vector<predict::KernelWork> kernels;
    predict::JobData data;
    Timing timing;
    double building_s = 0;
    std::vector<std::string> headers;
    std::vector<std::string> sources;
};

/// It comes with the file.
struct Left {
    SavedSession saved;
};

using FromSession = std::variant<Need, Return, Usage, Left>;

/// With fewer bytes than were needed, it is a refusal.
struct Grant {
    std::uint64_t bytes = 0;
    Isolation isolation = Isolation::none;
};

/// The session is to save itself and leave its worker.
struct Leave {
    /// For `idleness`, it leaves only if its process has made no call for a while.
    enum class Reason : std::uint8_t { isolation, memory, idleness } reason = Reason::isolation;
};

using ToSession = std::variant<Grant, Leave>;

PDLB_WIRE_FIELDS(OpenDevice, it.id)
PDLB_WIRE_FIELDS(SavedSession, it.calls, it.commands, it.progress, it.next, it.unread)
PDLB_WIRE_FIELDS(ServeClient, it.process, it.tune, it.is_known, it.isolation, it.bytes, it.saved)
PDLB_WIRE_FIELDS(Offer, it.devices, it.drivers)
PDLB_WIRE_FIELDS(Need, it.bytes, it.isolation)
PDLB_WIRE_FIELDS(Usage, it.failure, it.needs_driver, it.has_asked_device_type, it.warnings, it.kernels, it.data,
                 it.timing, it.building_s, it.headers, it.sources)
PDLB_WIRE_FIELDS(Left, it.saved)
PDLB_WIRE_FIELDS(Grant, it.bytes, it.isolation)

}  // namespace pdlb::worker::service

namespace pdlb::worker {
PDLB_WIRE_FIELDS(predict::KernelWork, it.name, it.launches, it.analysed, it.features, it.launch, it.has_counted_loops)
}
