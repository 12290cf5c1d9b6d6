// Starts, shows and stops the user's resident service. With --serve, it is a service itself.

#include <fmt/core.h>
#include <sys/socket.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>

#include "command_line.hpp"
#include "worker/poller.hpp"
#include "worker/service/address.hpp"
#include "worker/service/service.hpp"
#include "worker/service/service_client.hpp"

using namespace pdlb;
using namespace pdlb::worker;
using namespace pdlb::worker::service;

namespace {

constexpr int first_client_descriptor = 3;
constexpr const char* not_running = "pdlb-service is not running for these cores, limits and devices\n";
constexpr int status_when_stopped = 3;  // As for an init script.

int show_status(const std::unique_ptr<ServiceClient>& client) {
    if (client) {
        client->channel.queue(service::ClientMessage(AskStatus{}));
        client->channel.flush();
    }
    const auto answer = client ? client->channel.await<ServiceMessage>() : std::nullopt;
    fmt::print("{}", answer ? printable(std::get<StatusText>(*answer).text) : not_running);
    return answer ? 0 : status_when_stopped;
}

/// It goes by a signal, so that it works on a service of any version.
int stop(bool is_urgent) {
    constexpr double patience_s = 3;
    const std::optional<pid_t> process = own_peer_of(connect_to(resident_address()).get());
    if (!process || *process <= 0) {
        fmt::print("{}", not_running);
        return 0;
    }
    if (kill(*process, is_urgent ? SIGKILL : SIGTERM) != 0 && errno != ESRCH)
        throw Error(fmt::format("cannot signal process {}: {}", *process, std::strerror(errno)));
    // Where nothing reaps it, it stays as a process that has no program.
    const auto is_running = [&] { return std::filesystem::exists(fmt::format("/proc/{}/exe", *process)); };
    for (const double until_s = now_s() + patience_s; is_running() && now_s() < until_s;) poll(nullptr, 0, 5);
    fmt::print("{}\n", is_running() ? "pdlb-service takes no more clients, and stops after its commands finish"
                                    : "pdlb-service has stopped");
    return 0;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc == 2 && std::string_view(argv[1]) == "--serve") return serve(Descriptor(first_client_descriptor));
    CLI::App app("The resident service, which keeps the devices open and the caches warm for pdlb-exec and pdlb-run.",
                 "pdlb-service");
    app.require_subcommand(1);
    Settings settings{.is_resident = true, .has_standby = true};
    CLI::App* start = app.add_subcommand("start", "Start it, unless it is running");
    start->add_option("--idle", settings.idle_s, "End after this long with no client (default: 600)")
        ->type_name("SECONDS")
        ->check(CLI::Validator(CLI::PositiveNumber).description(""));
    cli::add_memory_option(*start, settings.executor.memory_bytes);
    const CLI::App* status =
        app.add_subcommand("status", "Show the devices and their queues; the exit status is 3 if it is not running");
    bool is_urgent = false;
    app.add_subcommand("stop", "Stop it after its commands finish")
        ->add_flag("--now", is_urgent, "End it at once, which fails the commands that are using it");
    return cli::run_command(app, argc, argv, [&] {
        if (*start) {
            const std::unique_ptr<ServiceClient> client = ServiceClient::join_or_start(settings);
            if (!client->has_started_service && start->count("--idle") + start->count("--memory") > 0)
                throw InputError("it is running already, with options of its own: run `pdlb-service stop` first");
            return show_status(client);
        }
        if (!*status) return stop(is_urgent);
        std::unique_ptr<ServiceClient> client = ServiceClient::join_resident();
        if (client && !client->await_welcome()) client.reset();
        return show_status(client);
    });
}
