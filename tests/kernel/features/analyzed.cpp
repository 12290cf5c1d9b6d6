#include "kernel/features/analyzed.hpp"

#include <algorithm>
#include <stdexcept>

namespace pdlb::test {

using namespace kernel;

ProgramAnalysis analyzed_program(const std::string& code, const std::string& options) {
    const auto program = assemble_program({.parts = {{"k.cl", code}}, .options = options});
    const std::array programs{program.get()};
    return *Analyzer(Home{}).analyze(programs).front();
}

KernelAnalysis analyzed(const std::string& code, const std::string& options) {
    const ProgramAnalysis analysis = analyzed_program(code, options);
    const KernelAnalysis* kernel = analysis.find("k");
    if (kernel == nullptr) throw std::runtime_error("there is no kernel k: " + analysis.error);
    return *kernel;
}

Extent extent(std::initializer_list<std::size_t> sizes) {
    Extent result{.dimensions = sizes.size()};
    std::ranges::copy(sizes, result.sizes.begin());
    return result;
}

KernelAnalysis kernel_with(const std::string& body) {
    return analyzed(
        "kernel void k(global float* a, global const float* b, global const int* index, int n) {\n"
        "const int id = get_global_id(0), lid = get_local_id(0);\n" +
        body + "\n}");
}

LaunchWork work_of(const KernelAnalysis& kernel, Number n, const Extent& global, const Extent& local) {
    return launch_work(
        kernel,
        {"k", global, local, {}, {BufferArgument{0}, BufferArgument{1}, BufferArgument{2}, NumberArgument{{n}}}});
}

}  // namespace pdlb::test
