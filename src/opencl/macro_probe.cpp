#include "opencl/macro_probe.hpp"

#include <fmt/core.h>

#include <sstream>

#include "opencl/driver_guards.hpp"

namespace pdlb::core {
namespace {

constexpr std::size_t max_answer_bytes = std::size_t{64} << 10U;

/// The answer has a line for each name: its expansion in parentheses, or nothing if it is not defined.
std::string probe_text(const std::vector<std::string>& names) {
    std::string text =
        "#define PDLB_QUOTE(pdlb_x) #pdlb_x\n#define PDLB_EXPAND(pdlb_x) PDLB_QUOTE(pdlb_x)\n"
        "__constant char pdlb_answer[] =\n";
    for (const std::string& name : names)
        text += fmt::format("#ifdef {0}\nPDLB_EXPAND(({0}))\n#endif\n\"\\n\"\n", name);
    return text + fmt::format(
                      ";\n__kernel void pdlb_macros(__global char* out) {{\n"
                      "  for (uint i = 0; i < sizeof pdlb_answer && i < {}; ++i) out[i] = pdlb_answer[i];\n}}\n",
                      max_answer_bytes);
}

}  // namespace

MacroValues probe_macros(DeviceContext& device, const std::vector<std::string>& names,
                         const std::vector<std::string>& options) {
    const auto source = with_text({.name = "the probe for macros", .options = options}, probe_text(names));
    cl::Kernel kernel(device.programs.get(*source, false)->program, "pdlb_macros");
    std::string answer(max_answer_bytes, '\0');
    const cl::Buffer buffer(device.context, CL_MEM_COPY_HOST_PTR, answer.size(), answer.data());
    const cl::CommandQueue queue(device.context, device.device);
    kernel.setArg(0, buffer);
    const ChildStatusesKept for_the_linker;
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1), cl::NDRange(1));
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, answer.size(), answer.data());

    MacroValues values;
    std::istringstream lines(answer);
    for (const std::string& name : names) {
        std::string line;
        if (std::getline(lines, line).eof()) throw Error("the probe for macros gave too short an answer");
        values[name] = line.empty() ? std::nullopt : std::optional(line.substr(1, line.size() - 2));
    }
    return values;
}

}  // namespace pdlb::core
