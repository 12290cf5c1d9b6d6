#include "pdlb/nest.h"

#include <cmath>
#include <cstdlib>
#include <utility>

#include "frontend/api/boundary.hpp"
#include "frontend/offload/offloader.hpp"
#include "frontend/offload/unweighed_calls.hpp"

using namespace pdlb;
using namespace pdlb::api;

static_assert(int(Scalar::i8) + 1 == PDLB_CHAR && int(Scalar::f64) + 1 == PDLB_DOUBLE);

// Deciding takes a few microseconds, which is negligible for loops of this length.
double pdlb_nest_least_ns = offload::OffloadSettings::may_be_forced() ? -HUGE_VAL : 5e4;

__thread int pdlb_nest_holding = 0;

namespace {

/// Besides the states of nest.h: a signal handler is to run, and the nest then goes on.
constexpr int nest_interrupted = PDLB_NEST_TIMED + 1;

int public_state(offload::Offloader::State state) {
    using enum offload::Offloader::State;
    return state == done ? PDLB_NEST_DONE : state == undone ? PDLB_NEST_TIMED : nest_interrupted;
}

int resume_nest(const long* sizes) {
    int state = PDLB_ERROR_OTHER;
    offload::run_isolated([&](const sigset_t&) {
        offload::Offloader* offloader = offload::Offloader::instance();
        if (offloader != nullptr) state = guarded([&] { return public_state(offloader->resume(sizes)); });
    });
    if (state >= 0) return state;
    offload::tell_user(
        "a nest cannot go on after a signal handler that forks. Run the program with PDLB_OFFLOAD=never");
    std::abort();
}

/// The program cannot go on without its arrays.
void fetch_or_abort(const std::function<void(offload::Offloader&)>& fetch) {
    int status = PDLB_ERROR_OTHER;
    offload::run_isolated([&](const sigset_t&) { status = guarded([&] { fetch(*offload::Offloader::instance()); }); });
    if (status == PDLB_OK) return;
    offload::tell_user("no memory is left to fetch arrays from the GPU. Run the program with PDLB_OFFLOAD=never");
    std::abort();
}

/// `exit` destroys its thread's objects before it runs any handler, so compiled code may call it while arrays are held.
struct ReleaseAtExit {
    ReleaseAtExit() = default;
    ReleaseAtExit(const ReleaseAtExit&) = delete;
    ReleaseAtExit& operator=(const ReleaseAtExit&) = delete;
    ~ReleaseAtExit() {
        if (std::exchange(pdlb_nest_holding, 0) == PDLB_NEST_HOLDS) pdlb_nest_release();
    }
};

}  // namespace

int pdlb_nest_can_read(const volatile void* address) {
    return can_read(reinterpret_cast<std::uintptr_t>(address)) ? 1 : 0;
}

int pdlb_nest_begin(const pdlb_nest* nest, double ns, const long* sizes, void* const* data) {
    if (nest->format < 1 || nest->format > PDLB_NEST_FORMAT) return PDLB_NEST_LEFT;
    if (pdlb_nest_holding != PDLB_NEST_HOLDS && offload::passes_unweighed(nest, ns)) return PDLB_NEST_LEFT;
    // A program that is linked with -ffast-math starts with denormal numbers flushed to zero.
    const bool may_flush = (nest->flags & PDLB_NEST_FAST_MATH) != 0;
    if (!offload::has_default_arithmetic(may_flush) || offload::is_cancelled_asynchronously()) return PDLB_NEST_LEFT;
    const long threads = offload::uses_openmp(*nest) ? *static_cast<const long*>(data[nest->data_count]) : 1;
    if (threads > 1 && !offload::team_has_default_arithmetic(unsigned(threads), may_flush)) return PDLB_NEST_LEFT;
    int state = PDLB_NEST_LEFT;
    offload::run_isolated([&](const sigset_t& mask) {
        if (offload::may_be_in_signal_handler(mask)) return;
        state = guarded([&]() -> int {
            offload::Offloader* offloader =
                offload::Offloader::can_serve(*nest) ? offload::Offloader::instance() : nullptr;
            if (offloader == nullptr) return PDLB_NEST_LEFT;
            if (pdlb_nest_holding == 0) return public_state(offloader->begin(*nest, ns, sizes, data, mask, false));
            static thread_local const ReleaseAtExit release;
            pdlb_nest_holding = PDLB_NEST_HOLDS;  // Should it throw.
            const int begun = public_state(offloader->begin(*nest, ns, sizes, data, mask, true));
            if (!offloader->holds_arrays()) pdlb_nest_holding = PDLB_NEST_MAY_HOLD;
            return begun;
        });
    });
    while (state == nest_interrupted) state = resume_nest(sizes);
    return state < 0 ? PDLB_NEST_LEFT : state;
}

void pdlb_nest_end() {
    offload::run_isolated([](const sigset_t&) {
        guarded([] {
            if (offload::Offloader* offloader = offload::Offloader::instance()) offloader->end();
        });
    });
}

void pdlb_nest_touch(const volatile void* address, unsigned long bytes, int is_write) {
    const std::span memory(static_cast<const std::byte*>(const_cast<const void*>(address)), bytes);
    if (!offload::Offloader::instance()->stands_in_way(memory, is_write != 0)) return;
    fetch_or_abort([&](offload::Offloader& offloader) { offloader.give_to_host(memory, is_write != 0); });
}

void pdlb_nest_release() {
    fetch_or_abort(&offload::Offloader::release);
}

int pdlb_nest_launch(pdlb_nest_run* run, int kernel, const long* items, const long* numbers) {
    return guarded([&] { return run->launch(kernel, items, numbers) ? 0 : 1; });
}
