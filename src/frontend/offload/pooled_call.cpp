#include "frontend/offload/pooled_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "frontend/offload/load_log.hpp"
#include "frontend/offload/program_symbols.hpp"
#include "frontend/offload/program_threads.hpp"
#include "support/clock.hpp"
#include "support/spin_wait.hpp"

namespace pdlb::offload {
namespace {

constexpr double copied_bytes_per_s = 2e9;

bool may_keep_own_copy(const DeviceInfo& device) {
    return device.kind == DeviceKind::cpu && device.platform != pocl_platform;
}

}  // namespace

double compiling_s(const Outcome& outcome) {
    constexpr double launch_gap_s = 2e-5;
    // A split job's kernels overlap, and its `steps_s` includes the parts' transfers.
    if (outcome.timing.kernels.empty() || !outcome.parts.empty()) return 0;
    double steps_s = 0;
    for (const KernelTime& kernel : outcome.timing.kernels)
        steps_s += kernel.seconds + launch_gap_s * double(kernel.launches);
    return std::max(0.0, outcome.timing.steps_s - steps_s);
}

PooledCall::PooledCall(const pdlb_nest& nest, const long* sizes, void* const* addresses, const sigset_t& mask,
                       KeptArrays* kept, HeldArrays* held)
    : signals(mask),
      has_threads(has_other_program_threads()),
      data(nest, sizes, addresses, ProgramSymbols::of(&nest).maps_memory, kept, held) {}

bool PooledCall::can_hold() const {
    return !signals.has_handlers() && count_launches(data, most_sent_launches + 1) <= most_sent_launches;
}

double PooledCall::choose_copies(Target target, const std::vector<DeviceInfo>& devices, double expected_s,
                                 bool if_held) {
    constexpr double spare_share = 0.05;
    constexpr double most_spare_bytes = 0x1p29;
    // Otherwise the arrays stay as they were until the last launch has ended with no fault.
    const bool touches_early = progress.is_resumable || data.is_held() ||
                               (!is_in_worker(target) && (target != Target::gpu || has_gpu_in_host_memory(devices)));
    // A worker may die between two jobs of a call.
    NestData::Needs needs{.has_other_writers = has_threads || ProgramSymbols::of(&data.nest).receives_asynchronously,
                          .must_undo = touches_early && (data.is_checked() || data.is_held() || is_in_worker(target)),
                          .is_in_place = target == Target::cpu && std::ranges::none_of(devices, may_keep_own_copy),
                          .is_resumable = progress.is_resumable,
                          .skips_holdable = if_held};
    const double bytes = data.choose_copies(needs);
    if (!touches_early || !has_threads || !progress.is_paced) return bytes / copied_bytes_per_s;

    // If another thread calls `exit`, a nest that can be undone need not be waited for.
    NestData::Needs undoable = needs;
    undoable.must_undo = true;
    const double spare_bytes = std::min(spare_share * expected_s * copied_bytes_per_s, most_spare_bytes);
    return data.choose_copies(data.choose_copies(undoable) - bytes <= spare_bytes ? undoable : needs) /
           copied_bytes_per_s;
}

void PooledCall::wait_for_end(const std::future<void>& end) {
    constexpr double brief_job_s = 1e-3;  // A thread that sleeps through such a job adds a tenth to its time.
    const double start_s = now_s();
    if (data.is_held())
        spin_until([&] { return end.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }, brief_job_s);
    while (end.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) {
        if (progress.is_resumable && now_s() - start_s > least_run_s_ && signals.is_handler_due())
            progress.should_pause = true;
    }
}

PooledCall::State PooledCall::give_up(const std::string& reason) {
    failure = reason;
    if (can_undo()) return State::undone;
    tell_user(
        fmt::format("{}: {}\nThe nest's data is half changed, so the program stops. Run it with PDLB_OFFLOAD=never",
                    data.nest.place, reason));
    std::abort();
}

PooledCall::State PooledCall::run(runtime::Executor& executor, std::vector<runtime::Submission> jobs) {
    if (jobs.empty()) return give_up("no device can take it");
    const auto end = std::make_shared<std::promise<void>>();
    const std::future<void> ending = end->get_future();
    jobs.back().on_finish = [end, earlier = jobs.back().on_finish](const Outcome& outcome) {
        if (earlier) earlier(outcome);
        end->set_value();
    };
    progress.should_pause = false;
    const bool is_first = outcomes.empty();
    const double submitted_s = now_s();
    const runtime::JobHandles handles = executor.submit(std::move(jobs));
    signals.with_default_actions([&] { wait_for_end(ending); });
    for (const auto& handle : handles) outcomes.push_back(handle->wait());
    if (is_first) waited_s = outcomes.front().start_s - submitted_s;

    const auto failed = std::ranges::find_if(outcomes, [](const Outcome& each) { return each.status != Status::done; });
    if (progress.has_fault()) return give_up(NestProgress::fault_reason);
    if (failed != outcomes.end()) return give_up(failed->error);
    if (!progress.paused_at) return State::done;

    progress.start = *std::exchange(progress.paused_at, std::nullopt);
    // Frequent signals, such as a timer's, may cost 20% of the time.
    const Outcome& last = outcomes.back();
    least_run_s_ = 5 * (last.timing.upload_s + last.timing.download_s + (is_first ? 0 : last.start_s - submitted_s));
    return State::interrupted;
}

}  // namespace pdlb::offload
