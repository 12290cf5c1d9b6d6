#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "common/scratch.hpp"
#include "kernel/analysis/launch_work.hpp"

namespace pdlb::test {

/// Through the real pdlb-features, as the library does it.
kernel::ProgramAnalysis analyzed_program(const std::string& code, const std::string& options = "");
/// The kernel `k`. Throws if the program doesn't compile.
kernel::KernelAnalysis analyzed(const std::string& code, const std::string& options = "");

Extent extent(std::initializer_list<std::size_t> sizes);

/// A kernel `k(global float* a, global const float* b, global const int* index, int n)` with this body, in which
/// `id` is the global id and `lid` the local id.
kernel::KernelAnalysis kernel_with(const std::string& body);
kernel::LaunchWork work_of(const kernel::KernelAnalysis& kernel, Number n, const Extent& global = extent({4096}),
                           const Extent& local = extent({256}));

inline auto Within(double share, double expected) {
    return testing::DoubleNear(expected, expected * share);
}

}  // namespace pdlb::test
