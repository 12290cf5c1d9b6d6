#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "job/command.hpp"
#include "runtime/executor.hpp"
#include "worker/service/greeting.hpp"
#include "worker/wire_fields.hpp"

// What passes between the service and a client that runs commands. The service says when and where a command may
// start, and the client starts it, so that it has the client's streams, limits and environment.

namespace pdlb::worker::service {

constexpr std::uint64_t max_message_bytes = std::uint64_t{1} << 30U;

/// The client chooses it.
using RequestId = std::uint64_t;

/// The first message to a service, from the process that has started it, which has thereby joined.
struct Settings {
    bool is_resident = false;  ///< Others may join it, and it outlives its first client.
    double idle_s = 600;       ///< After which a resident one ends.
    bool has_standby = false;  ///< It starts its worker for jobs of kernels at once.
    runtime::ExecutorOptions executor;
};

/// What a command's history is kept under.
struct CommandKey {
    std::uint64_t family = 0;     ///< Its program, or the script that an interpreter runs.
    std::uint64_t words = 0;      ///< Its arguments, without their numbers.
    std::vector<double> numbers;  ///< Those, and the sizes of the files that it names.
};

struct Request {
    RequestId id = 0;
    std::string name;
    CommandKey key;
    std::vector<std::string> devices;  ///< Ids of those that it may have. Empty for all.
    Route route = Route::shared;
    bool tune = true;
    /// It reads a pipe whose writer may be a running command, and so must not wait for a core.
    bool starts_at_once = false;
    std::vector<RequestId> after;  ///< Only in a plan.
};

/// Requests that are placed together. If it `only_plans`, the answer is a Plan.
struct Submit {
    std::vector<Request> requests;
    bool only_plans = false;
};

/// The command has ended, or will not start after all. The answer is a Report.
struct Ended {
    RequestId id = 0;
    bool has_succeeded = false;
    double wall_s = 0;
    double cores = 0;  ///< That its own threads could keep busy.
    std::uint64_t host_bytes = 0;
};

struct AskStatus {};

using ClientMessage = std::variant<Submit, Ended, AskStatus>;

/// The answer to a Join, once the devices are known.
struct Welcome {
    std::vector<DeviceInfo> devices;
    std::string address;  ///< Where programs attach.
    std::string vendors;  ///< A folder in which the OpenCL loader finds pdlb's platform alone.
};

struct Start {
    RequestId id = 0;
    std::uint64_t ticket = 0;
    std::uint64_t device = 0;
    std::uint32_t lane = 0;
    bool is_stolen = false;
    std::vector<std::optional<Estimate>> predicted;
};

/// What a command has done through the platform.
struct Report {
    RequestId id = 0;
    Route route = Route::direct;
    std::string failure;  ///< Unless it is empty, some of its work was lost.
    std::vector<std::string> warnings;
    Timing timing;
    std::vector<std::string> files;
    std::vector<std::string> sources;
};

struct Plan {
    std::vector<std::pair<RequestId, Outcome>> outcomes;
};

struct StatusText {
    std::string text;
};

using ServiceMessage = std::variant<Refusal, Welcome, Start, Report, Plan, StatusText>;

PDLB_WIRE_FIELDS(Settings, it.is_resident, it.idle_s, it.has_standby, it.executor)
PDLB_WIRE_FIELDS(CommandKey, it.family, it.words, it.numbers)
PDLB_WIRE_FIELDS(Request, it.id, it.name, it.key, it.devices, it.route, it.tune, it.starts_at_once, it.after)
PDLB_WIRE_FIELDS(Submit, it.requests, it.only_plans)
PDLB_WIRE_FIELDS(Ended, it.id, it.has_succeeded, it.wall_s, it.cores, it.host_bytes)
PDLB_WIRE_FIELDS(Welcome, it.devices, it.address, it.vendors)
PDLB_WIRE_FIELDS(Start, it.id, it.ticket, it.device, it.lane, it.is_stolen, it.predicted)
PDLB_WIRE_FIELDS(Report, it.id, it.route, it.failure, it.warnings, it.timing, it.files, it.sources)
PDLB_WIRE_FIELDS(Plan, it.outcomes)
PDLB_WIRE_FIELDS(StatusText, it.text)

constexpr std::size_t max_numbers_in_key = 16;

inline bool is_sound(const ClientMessage& message) {
    const auto is_amount = [](double number) { return number >= 0 && number < 1e30; };
    if (const auto* ended = std::get_if<Ended>(&message)) return is_amount(ended->wall_s) && is_amount(ended->cores);
    const auto* submit = std::get_if<Submit>(&message);
    return submit == nullptr || std::ranges::all_of(submit->requests, [&](const Request& request) {
               return request.route <= Route::direct && request.key.numbers.size() <= max_numbers_in_key &&
                      std::ranges::all_of(request.key.numbers, is_amount);
           });
}

}  // namespace pdlb::worker::service
