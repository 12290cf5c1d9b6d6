#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "analysis/launch_work.hpp"
#include "support/scratch.hpp"

namespace pdlb::test {

/// Through the real pdlb-features, as the library does it.
core::ProgramAnalysis analyzed_program(const std::string& code, const std::string& options = "");
/// The kernel `k`. Throws if the program doesn't compile.
core::KernelAnalysis analyzed(const std::string& code, const std::string& options = "");

core::Extent extent(std::initializer_list<std::size_t> sizes);

/// A kernel `k(global float* a, global const float* b, global const int* index, int n)` with this body, in which
/// `id` is the global id and `lid` the local id.
core::KernelAnalysis kernel_with(const std::string& body);
core::LaunchWork work_of(const core::KernelAnalysis& kernel, core::Number n,
                         const core::Extent& global = extent({4096}), const core::Extent& local = extent({256}));

inline auto Within(double share, double expected) {
    return testing::DoubleNear(expected, expected * share);
}

}  // namespace pdlb::test
