#include "frontend/offload/launch_pacer.hpp"

#include <algorithm>
#include <cmath>

#include "support/clock.hpp"
#include "support/host_limits.hpp"

namespace pdlb::offload {
namespace {

constexpr double slice_s = 0.1;
constexpr double least_slice_s = 5e-6;

/// Fewer work-items would leave part of the device idle.
double least_slice_items(const Launch& launch, bool is_processor) {
    static const double cores = usable_cores();
    return is_processor ? std::max(16.0, launch.local.count()) * cores : 0x1p19;
}

}  // namespace

std::size_t LaunchPacer::count_groups(const Launch& launch) {
    const std::size_t last = launch.global.dimensions - 1;
    return launch.global.count() == 0 ? 0 : launch.global.sizes.at(last) / launch.local.sizes.at(last);
}

std::size_t LaunchPacer::launch_slice(StepRunner& runner, const Launch& whole, std::size_t first) {
    const auto wait = [&] {
        runner.call([](const NativeHandles&) {});
        queued_s_ = 0;
        queued_slices_ = 0;
    };
    const double rate = seconds_per_item_[whole.kernel];
    const double group_items = whole.global.count() / double(count_groups(whole));
    const double wanted_items = std::max(least_slice_items(whole, is_processor), rate > 0 ? slice_s / rate : 0);
    const auto groups =
        std::size_t(std::min(std::ceil(wanted_items / group_items), double(count_groups(whole) - first)));
    const double items = double(groups) * group_items;
    // A slice that may be long runs alone, so that it can be timed.
    const bool is_timed = rate == 0 || rate * items > slice_s / 2;
    if (is_timed && queued_slices_ > 0) wait();
    if (queued_slices_++ == 0) start_s_ = now_s();

    const std::size_t last = whole.global.dimensions - 1;
    Launch slice = whole;
    slice.global.sizes.at(last) = groups * whole.local.sizes.at(last);
    if (first > 0) {
        slice.offset = {{0, 0, 0}, whole.global.dimensions};
        slice.offset.sizes.at(last) = first * whole.local.sizes.at(last);
    }
    runner.launch(slice);

    queued_s_ += rate * items + least_slice_s;
    if (!is_timed && queued_s_ < slice_s) return groups;
    wait();
    const double seconds = std::max(now_s() - start_s_, least_slice_s);
    if (is_timed) seconds_per_item_[whole.kernel] = seconds / items;
    if (!is_timed && seconds > 3 * slice_s) seconds_per_item_.clear();  // Some kernel's work has grown.
    return groups;
}

}  // namespace pdlb::offload
