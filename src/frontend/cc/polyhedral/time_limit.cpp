#include "frontend/cc/polyhedral/time_limit.hpp"

#include <sys/time.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <ctime>

#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {
namespace {

/// isl's own count of operations does not bound the time: one of them can take a millisecond.
double deadline = HUGE_VAL;
/// So that one nest does not take all of a generous budget.
constexpr double longest_stage_s = 10;

constexpr const char* late_reason =
    "its analysis would take this file past the time that it may have; allow more with --analysis-seconds=60";

/// Zero stops the timer. A signal does it, since a second thread would slow each of isl's many allocations.
void abort_after(double seconds) {
    struct sigaction action {};
    action.sa_handler = [](int) { isl_ctx_abort(isl_context().get()); };  // It only sets a flag.
    action.sa_flags = SA_RESTART;
    sigaction(SIGPROF, &action, nullptr);
    const auto microseconds = long(std::ceil(1e6 * seconds));
    const itimerval timer{{}, {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_PROF, &timer, nullptr);
}

}  // namespace

double processor_time() {
    return double(std::clock()) / CLOCKS_PER_SEC;
}

void set_deadline(double seconds) {
    deadline = seconds;
}

void with_time_limit(const std::function<void()>& work) {
    const double left_s = deadline - processor_time();
    if (left_s <= 0) throw Unfit(late_reason);
    isl_ctx* context = isl_context().get();
    std::exception_ptr failure;
    abort_after(std::min(left_s, longest_stage_s));
    try {
        work();
    } catch (const isl::exception& error) {
        failure = std::make_exception_ptr(Unfit(std::string("isl could not analyse it: ") + error.what()));
    } catch (...) {
        failure = std::current_exception();
    }
    abort_after(0);
    // The result of aborted work is invalid, even if nothing was thrown.
    const bool was_late = isl_ctx_aborted(context) != 0;
    isl_ctx_resume(context);
    if (was_late)
        throw Unfit(left_s < longest_stage_s ? late_reason : "its bounds and subscripts are too intricate to analyse");
    if (failure) std::rethrow_exception(failure);
}

}  // namespace pdlb::cc
