#include "kernel/phases/phase_loop.hpp"

#include <fmt/core.h>

#include "kernel/phases/shared_memory.hpp"

namespace pdlb::kernel {

std::string PhaseLoop::new_name(std::string_view stem) {
    return fmt::format("pdlb_{}_{}", ++names_, stem);
}

// A variable keeps its value while the work-item is out of its block, since Clang gives no lifetime to a variable whose
// declaration a jump passes by.
std::string PhaseLoop::leave_for(std::string_view label) {
    return fmt::format("if (1) {{ pdlb_place = {0}; goto {1}; }} else pdlb_place_{0}: ", ++places_, label);
}

// In a register, PoCL would copy it in every phase, with code for each place. A branch that is never taken leads
// through these statements before the first phase, since PoCL 7 may share a variable that is used between only one pair
// of barriers.
std::string PhaseLoop::keep(std::string_view variable) {
    const std::size_t number = kept_++;
    return fmt::format(" if (0) {{ pdlb_keep_{}:{} goto pdlb_keep_{}; }}", number, exposure_of(variable), number + 1);
}

// The place is volatile, so that no optimisation can tell one phase from another. It starts from an id, so that PoCL
// takes no code after the switch for uniform, and adds no barriers to it.
std::string PhaseLoop::head() const {
    std::string cases;
    for (std::size_t place = 1; place <= places_; ++place)
        cases += fmt::format("case {0}: goto pdlb_place_{0}; ", place);
    return fmt::format(
        "volatile unsigned long pdlb_address; {0} __local int pdlb_has_waiters;{4} volatile int pdlb_place = "
        "get_local_id(0); pdlb_place = 0; "
        "if (pdlb_place) goto pdlb_keep_0; pdlb_keep_{5}:; "
        "pdlb_phase: {1} pdlb_has_waiters = 0; {1} "
        "pdlb_resume: switch (pdlb_place) {{ case 0: goto pdlb_start; {2}default: goto pdlb_meet; }} "
        "pdlb_wait: pdlb_has_waiters = 1; "
        "pdlb_meet: {1} {3} if (pdlb_has_waiters) goto pdlb_phase; return; "
        "pdlb_start:;",
        declarations_, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);", cases, collectives_,
        exposure_of("pdlb_has_waiters"), kept_);
}

std::string PhaseLoop::tail() {
    return fmt::format("{}: pdlb_place = -1; goto pdlb_meet;", end_label);
}

}  // namespace pdlb::kernel
