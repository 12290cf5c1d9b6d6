#include "worker/unawaited_exit.hpp"

#include <thread>

#include "device/energy/nvml.hpp"
#include "support/sysfs.hpp"
#include "worker/deferred_gpus.hpp"

namespace pdlb::worker {
namespace {

/// Clients that end with `_exit` reap nothing either, so past this many each client waits at once.
constexpr std::size_t most_zombies = 64;

/// The first process of many containers reaps nothing, which one such zombie shows.
std::size_t count_zombie_workers() {
    std::size_t count = 0;
    std::error_code error;
    for (std::filesystem::directory_iterator process("/proc", error), end; process != end; process.increment(error)) {
        if (sysfs_text(process->path() / "stat").find(" (pdlb-worker) Z ") != std::string::npos) ++count;
    }
    return count;
}

}  // namespace

UnawaitedExit::UnawaitedExit(Session::PendingExecutor executor) {
    std::packaged_task ask([executor = std::move(executor)] {
        executor.wait();
        wait_while_driver_is_deferred();
        static const auto* const nvml = new device::Nvml;  // Never shut down, which would take time.
        const std::size_t zombies = count_zombie_workers();
        const bool may_leave = nvml->are_gpus_shareable() && zombies < most_zombies;
        return may_leave ? std::optional(Farewell{zombies > 0}) : std::nullopt;
    });
    answer_ = ask.get_future();
    std::thread(std::move(ask)).detach();
}

std::optional<Farewell> UnawaitedExit::farewell() {
    if (is_driver_deferred()) return std::nullopt;
    constexpr std::chrono::milliseconds usual_exit{100};
    return answer_.wait_for(usual_exit) == std::future_status::ready ? answer_.get() : std::nullopt;
}

}  // namespace pdlb::worker
