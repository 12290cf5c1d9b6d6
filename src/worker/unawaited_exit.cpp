#include "worker/unawaited_exit.hpp"

#include <thread>

#include "device/energy/nvml.hpp"
#include "support/sysfs.hpp"

namespace pdlb::worker {
namespace {

/// The first process of many containers reaps nothing. One such zombie shows that, so no more are made.
bool has_zombie_worker() {
    std::error_code error;
    for (std::filesystem::directory_iterator process("/proc", error), end; process != end; process.increment(error)) {
        if (sysfs_text(process->path() / "stat").find(" (pdlb-worker) Z ") != std::string::npos) return true;
    }
    return false;
}

}  // namespace

UnawaitedExit::UnawaitedExit(Session::PendingExecutor executor) {
    std::packaged_task ask([executor = std::move(executor)] {
        executor.wait();
        static const auto* const nvml = new device::Nvml;  // Never shut down, which would take time.
        return nvml->are_gpus_shareable() && !has_zombie_worker();
    });
    answer_ = ask.get_future();
    std::thread(std::move(ask)).detach();
}

bool UnawaitedExit::is_safe() {
    constexpr std::chrono::milliseconds usual_exit{100};
    return answer_.wait_for(usual_exit) == std::future_status::ready && answer_.get();
}

}  // namespace pdlb::worker
