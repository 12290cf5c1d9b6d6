#include "frontend/cc/polyhedral/time_limit.hpp"

#include <condition_variable>
#include <ctime>
#include <mutex>
#include <thread>

#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {
namespace {

/// isl's own count of operations does not bound the time: one of them can take a millisecond.
constexpr std::clock_t most_ticks = 10 * CLOCKS_PER_SEC;

void abort_when_late(const std::stop_token& stop, isl_ctx* context) {
    const std::clock_t start = std::clock();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never_notified;
    while (!stop.stop_requested()) {
        if (std::clock() - start > most_ticks) isl_ctx_abort(context);
        never_notified.wait_for(lock, stop, std::chrono::milliseconds(100), [] { return false; });
    }
}

}  // namespace

void with_time_limit(const std::function<void()>& work) {
    isl_ctx* context = isl_context().get();
    std::exception_ptr failure;
    try {
        const std::jthread watchdog(abort_when_late, context);
        work();
    } catch (const isl::exception& error) {
        failure = std::make_exception_ptr(Unfit(std::string("isl could not analyse it: ") + error.what()));
    } catch (...) {
        failure = std::current_exception();
    }
    // The result of aborted work is invalid, even if nothing was thrown.
    const bool was_late = isl_ctx_aborted(context) != 0;
    isl_ctx_resume(context);
    if (was_late) throw Unfit("its bounds and subscripts are too intricate to analyse");
    if (failure) std::rethrow_exception(failure);
}

}  // namespace pdlb::cc
