#include "pdlb/nest.h"

#include <cerrno>
#include <cfenv>
#include <cmath>

#include "api/boundary.hpp"
#include "offload/offloader.hpp"

using namespace pdlb::core;

static_assert(int(Scalar::i8) + 1 == PDLB_CHAR && int(Scalar::f64) + 1 == PDLB_DOUBLE);

// Deciding takes a few microseconds, which loops of this length do not feel.
double pdlb_nest_least_ns = OffloadSettings::may_be_forced() ? -HUGE_VAL : 5e4;

int pdlb_nest_begin(const pdlb_nest* nest, double ns, const long* sizes, void* const* data) {
    if (nest->format != PDLB_NEST_FORMAT || std::fegetround() != FE_TONEAREST) return PDLB_NEST_LEFT;
    const int earlier_errno = errno;
    const int state = guarded([&]() -> int {
        Offloader* offloader = Offloader::instance();
        if (offloader == nullptr) return PDLB_NEST_LEFT;
        return offloader->begin(*nest, ns, sizes, data) ? PDLB_NEST_DONE : PDLB_NEST_TIMED;
    });
    errno = earlier_errno;
    return state < 0 ? PDLB_NEST_LEFT : state;
}

void pdlb_nest_end() {
    const int earlier_errno = errno;
    guarded([] {
        if (Offloader* offloader = Offloader::instance()) offloader->end();
    });
    errno = earlier_errno;
}

int pdlb_nest_launch(pdlb_nest_run* run, int kernel, const long* items, const long* numbers) {
    return guarded([&] { return run->launch(kernel, items, numbers) ? 0 : 1; });
}
