#pragma once

#include <string>
#include <vector>

#include "frontend/cc/polyhedral/kernel_writer.hpp"

namespace pdlb::cc {

/// C to put round the original loops, which then run only if the pool has not done their work.
struct CallSite {
    std::string before_loops;  ///< It has line breaks only where it has directives.
    std::string after_loops;
    std::string definitions;  ///< What those need after the nest's own.
    bool can_hold = false;    ///< Where `pdlb_may_hold` is true, it may leave arrays on the GPU.
};

/// `ns` is the estimate for the original loops, and `symbol` names the `struct pdlb_nest`. Throws Unfit.
CallSite write_call_site(const Nest& nest, const std::vector<Datum>& data, const std::string& ns,
                         const std::string& symbol);

}  // namespace pdlb::cc
