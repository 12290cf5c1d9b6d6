#include "device/opencl/pocl_launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "device/opencl/driver_guards.hpp"
#include "device/opencl/work_groups.hpp"
#include "kernel/rewrite/work_group.hpp"

namespace pdlb::device {
namespace {

/// One compile, which the launching thread and the driver's callback may both end.
class LaunchCompile {
public:
    explicit LaunchCompile(CompileListener listener) : listener_(std::move(listener)) { listener_(true); }

    void end() {
        const std::lock_guard lock(mutex_);
        if (!statuses_) return;
        statuses_.reset();
        listener_(false);
    }

    static void CL_CALLBACK end_from_driver(cl_event, cl_int, void* owner) {
        const std::unique_ptr<std::shared_ptr<LaunchCompile>> compile(
            static_cast<std::shared_ptr<LaunchCompile>*>(owner));
        (*compile)->end();
    }

private:
    const CompileListener listener_;
    std::mutex mutex_;
    std::optional<ChildStatusesKept> statuses_{std::in_place};
};

}  // namespace

bool is_wide_for_pocl(const Launch& launch) {
    return std::ranges::max(launch.global.sizes) >= UINT16_MAX;
}

std::string pocl_specialization(const Launch& launch, const Extent& local) {
    return fmt::format("{}{}{}", fmt::join(local.sizes, "-"), launch.has_offset() ? "" : "-goffs0",
                       is_wide_for_pocl(launch) ? "" : "-smallgrid");
}

std::string pocl_specialization(const Launch& launch, const KernelSignature& kernel, const DeviceInfo& device) {
    const Extent fixed = kernel::fixed_work_group(launch, kernel);
    return pocl_specialization(
        launch, fixed.dimensions > 0 ? fixed : choose_cpu_work_group(launch.global, kernel, device.compute_units));
}

// PoCL compiles between a command's submission and its start. The launch is held back until the callback for its start
// is in place.
cl::Event launch_and_compile(const DeviceInfo& device, const cl::Context& context, const cl::CommandQueue& queue,
                             const EnqueueLaunch& enqueue, const CompileListener& listener) {
    cl::Event event;
    // PoCL 3.1's `basic` device deadlocks on a command that was held back. It compiles and runs within this one call.
    if (device.name.starts_with("basic")) {
        const ChildStatusesKept for_the_linker;
        enqueue(nullptr, &event);
        return event;
    }
    queue.finish();
    cl::UserEvent go(context);
    const std::vector<cl::Event> after{go};
    const auto compile = std::make_shared<LaunchCompile>(listener);
    const std::unique_ptr<LaunchCompile, void (*)(LaunchCompile*)> ender(compile.get(),
                                                                         [](LaunchCompile* it) { it->end(); });
    try {
        enqueue(&after, &event);
        auto owner = std::make_unique<std::shared_ptr<LaunchCompile>>(compile);
        event.setCallback(CL_RUNNING, LaunchCompile::end_from_driver, owner.get());
        std::ignore = owner.release();
    } catch (...) {
        go.setStatus(CL_COMPLETE);
        throw;
    }
    go.setStatus(CL_COMPLETE);
    event.wait();
    return event;
}

LaunchExclusion::Hold::Hold(LaunchExclusion& exclusion, const Launch& launch) : exclusion_(exclusion) {
    const auto conflicts = [&](const Launch* other) {
        return other->kernel == launch.kernel &&
               !(other->global == launch.global && other->local == launch.local && other->offset == launch.offset);
    };
    std::unique_lock lock(exclusion.mutex_);
    exclusion.ended_.wait(lock, [&] { return std::ranges::none_of(exclusion.running_, conflicts); });
    entry_ = exclusion.running_.insert(exclusion.running_.end(), &launch);
}

LaunchExclusion::Hold::~Hold() {
    const std::lock_guard lock(exclusion_.mutex_);
    exclusion_.running_.erase(entry_);
    exclusion_.ended_.notify_all();
}

}  // namespace pdlb::device
