#include "worker/platform/worker_main.hpp"

#include <unistd.h>

#include <thread>

#include "support/child_process.hpp"
#include "support/log.hpp"
#include "worker/platform/session.hpp"

namespace pdlb::worker::platform {
namespace {

void serve_client(SharedDevice& device, service::ServeClient start, Session::Descriptors descriptors) noexcept {
    // The service is to see the session end only once its memory is free.
    const Descriptor last_to_close = duplicate(descriptors.service.get());
    if (!Session(device, std::move(start), std::move(descriptors)).serve()) _exit(1);
    device.trim_spare_memory();
}

void work_for(Channel& service) {
    configure_log();
    const std::vector<device::FoundDevice> found = device::discover_devices(true);
    service::Offer offer;
    for (const device::FoundDevice& device : found) {
        auto [library, position] = device::driver_of(device);
        offer.devices.push_back(device.info);
        offer.drivers.push_back({std::move(library), device.info.platform, position});
    }
    service.queue(service::FromWorker(std::move(offer)));
    service.flush();

    const auto first = service.await<service::ToWorker>();
    if (!first) return;
    const std::string& id = std::get<service::OpenDevice>(*first).id;
    // It is never destroyed, since sessions may be running when the process ends.
    static auto* const device = new SharedDevice(device::select_devices(found, {id}).front());
    PDLB_LOG(info, "device", "{} ({}) is open for programs", id, device->context().info.name);
    while (auto message = service.await<service::ToWorker>()) {
        auto& start = std::get<service::ServeClient>(*message);
        Session::Descriptors descriptors{service.take_descriptor(), service.take_descriptor(),
                                         service.take_descriptor(),
                                         start.saved ? service.take_descriptor() : Descriptor()};
        std::thread(serve_client, std::ref(*device), std::move(start), std::move(descriptors)).detach();
    }
    device->close();
}

}  // namespace

int serve_programs(Descriptor socket) {
    Channel service(std::move(socket));
    try {
        work_for(service);
        return 0;
    } catch (const std::exception& error) {
        service.queue(service::FromWorker(service::Refusal{error.what(), true}));
        service.flush();
        return 2;
    }
}

}  // namespace pdlb::worker::platform
