#pragma once

#include <string>

#include "frontend/cc/polyhedral/call_site.hpp"
#include "frontend/cc/polyhedral/storage.hpp"

namespace pdlb::cc {

struct NestSetting {
    std::string symbol;            ///< Of its `struct pdlb_nest`, and the start of every other name that it needs.
    std::string place;             ///< "file.c:12".
    std::string compiler_options;  ///< They change the original loop's time, which is remembered by the nest's key.
    bool is_fast_math = false;
};

struct NestCode {
    std::string host;     ///< C that needs pdlb/nest.h and `host_functions`.
    std::string kernels;  ///< The OpenCL C that `host` holds as strings.
    Names notes;          ///< For the user: a line for each step.
    CallSite site;
};

/// What the host code of all nests calls. `holds` says whether any of the file's may leave arrays on the GPU.
std::string host_functions(bool holds);

/// `ns` is the estimate for its original loops, as an expression of the program. Throws Unfit.
NestCode write_nest(const AnalyzedNest& nest, const StoredPlan& plan, const std::string& ns,
                    const NestSetting& setting);

}  // namespace pdlb::cc
