#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/child_process.hpp"
#include "worker/channel.hpp"
#include "worker/service/messages.hpp"

namespace pdlb::worker::service {

/// A connection to a service. Its channel blocks, and the first message on it is a Welcome or a Refusal.
class ServiceClient {
public:
    /// Null if no resident service runs. Throws Error.
    static std::unique_ptr<ServiceClient> join_resident();
    /// Starts one if none runs, and waits for its welcome. Throws Error, also if the service is of another version.
    static std::unique_ptr<ServiceClient> join_or_start(const Settings& settings);
    /// One that serves this client alone, and ends with the connection. It logs to `err`. Throws Error.
    static std::unique_ptr<ServiceClient> start_own(const Settings& settings, int err);

    explicit ServiceClient(Descriptor socket) : channel(std::move(socket), max_message_bytes) {}
    /// A service of its own has then ended.
    ~ServiceClient();

    /// False if the service has ended first. Throws what a Refusal says.
    bool await_welcome();
    bool has_own_service() const { return process_.has_value(); }

    Channel channel;
    std::optional<Welcome> welcome;
    bool has_started_service = false;

private:
    std::optional<ChildProcess> process_;
};

/// The ids of those that `selector` matches. Throws InputError if there are none.
std::vector<std::string> ids_matching(const std::vector<DeviceInfo>& devices, const std::string& selector);

/// Makes a command's OpenCL loader find pdlb's platform, which then finds the service.
void point_to_platform(std::vector<std::string>& environment, const Welcome& service, std::uint64_t ticket);

}  // namespace pdlb::worker::service
