#include "worker/service/service_client.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <system_error>

#include "support/settings.hpp"
#include "support/text.hpp"
#include "worker/service/address.hpp"

namespace pdlb::worker::service {

std::unique_ptr<ServiceClient> ServiceClient::join_resident() {
    Descriptor socket = connect_to(resident_address());
    if (!socket) return nullptr;
    auto client = std::make_unique<ServiceClient>(std::move(socket));
    client->channel.queue(Greeting{});
    client->channel.queue(Opening(Join{}));
    client->channel.flush();
    return client;
}

std::unique_ptr<ServiceClient> ServiceClient::start_own(const Settings& settings, int err) {
    auto [near_end, far_end] = socket_pair();
    auto client = std::make_unique<ServiceClient>(std::move(near_end));
    try {
        client->process_.emplace(ChildProcess::Start{.path = locate_program("pdlb-service"),
                                                     .arguments = {"pdlb-service", "--serve"},
                                                     .descriptors = {-1, -1, err, far_end.get()},
                                                     .leads = ChildProcess::Start::Leads::session});
    } catch (const std::system_error& error) {
        throw Error(fmt::format("cannot start pdlb-service, which must be installed beside pdlb-run: {}",
                                error.code().message()));
    }
    client->channel.queue(Greeting{});
    client->channel.queue(settings);
    client->channel.flush();
    return client;
}

std::unique_ptr<ServiceClient> ServiceClient::join_or_start(const Settings& settings) {
    if (auto client = join_resident(); client && client->await_welcome()) return client;
    // Only the holder of this lock may replace the socket, so two starts at once give one service.
    const File lock(private_folder() / "lock", O_RDWR | O_CREAT);
    if (TEMP_FAILURE_RETRY(flock(lock.descriptor(), LOCK_EX)) != 0)
        throw Error(fmt::format("cannot lock a file in {}", private_folder().string()));
    if (auto client = join_resident(); client && client->await_welcome()) return client;
    // It outlives this process, and so must not hold its streams open.
    const bool logs = env::pdlb_log.find() != nullptr;
    const File log(logs ? resident_address() + ".log" : "/dev/null", O_WRONLY | O_CREAT | O_TRUNC);
    std::unique_ptr<ServiceClient> client = start_own(settings, log.descriptor());
    if (!client->await_welcome())
        throw Error("pdlb-service has ended as it started: " + describe_exit(client->process_->wait()));
    client->has_started_service = true;
    client->process_->detach();
    client->process_.reset();
    return client;
}

ServiceClient::~ServiceClient() {
    if (!process_) return;
    shutdown(channel.descriptor(), SHUT_RDWR);
    process_->wait();
}

bool ServiceClient::await_welcome() {
    std::optional<ServiceMessage> message = channel.await<ServiceMessage>();
    if (!message) return false;
    if (const auto* refusal = std::get_if<Refusal>(&*message)) throw InputError(refusal->reason);
    welcome = std::get<Welcome>(std::move(*message));
    return true;
}

std::vector<std::string> ids_matching(const std::vector<DeviceInfo>& devices, const std::string& selector) {
    std::vector<std::string> others;
    std::vector<std::string> matching;
    for (const DeviceInfo& device : devices) (device.matches(selector) ? matching : others).push_back(device.id);
    if (matching.empty())
        throw InputError(fmt::format("there is no device '{}': the devices in use are {}", selector, join(others)));
    return matching;
}

void point_to_platform(std::vector<std::string>& environment, const Welcome& service, std::uint64_t ticket) {
    set_variable(environment, env::ocl_icd_filenames.name, std::nullopt);
    set_variable(environment, env::ocl_icd_vendors.name, service.vendors + "/");
    set_variable(environment, env::pdlb_job.name, fmt::format("{}:{}", ticket, service.address));
}

}  // namespace pdlb::worker::service
