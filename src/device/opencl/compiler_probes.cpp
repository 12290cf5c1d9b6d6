#include "device/opencl/compiler_probes.hpp"

#include <fmt/core.h>

#include <cstring>
#include <sstream>

#include "device/opencl/driver_guards.hpp"

namespace pdlb::device {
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
                      ";\n__kernel void pdlb_probe(__global char* out) {{\n"
                      "  for (uint i = 0; i < sizeof pdlb_answer && i < {}; ++i) out[i] = pdlb_answer[i];\n}}\n",
                      max_answer_bytes);
}

/// The answer is the type's size, then its name if it is a number or a vector.
std::string type_probe_text(const std::string& type) {
    std::string text =
        "\n#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
        "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n"
        "#define PDLB_TRY(pdlb_type, pdlb_text) if (__builtin_types_compatible_p(" +
        type +
        ", pdlb_type)) "
        "for (int pdlb_i = 0; pdlb_i < sizeof pdlb_text; ++pdlb_i) pdlb_out[8 + pdlb_i] = pdlb_text[pdlb_i];\n"
        "__kernel void pdlb_probe(__global char* pdlb_out) {\n*(__global ulong*)pdlb_out = sizeof(" +
        type +
        ");\n"
        "PDLB_TRY(signed char, \"char\")\n";
    for (const std::string scalar :
         {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"}) {
        for (const std::string width : {"", "2", "3", "4", "8", "16"}) {
            const char* condition = scalar == "double"                   ? "defined(cl_khr_fp64)"
                                    : scalar == "half" && !width.empty() ? "defined(cl_khr_fp16)"
                                                                         : "1";
            text += fmt::format("#if {0}\nPDLB_TRY({1}{2}, \"{1}{2}\")\n#endif\n", condition, scalar, width);
        }
    }
    return text + "}\n";
}

std::string run_probe(DeviceContext& device, const ProgramSource& source) {
    cl::Kernel kernel(device.programs.get(source, false)->program, "pdlb_probe");
    std::string answer(max_answer_bytes, '\0');
    const cl::Buffer buffer(device.context, CL_MEM_COPY_HOST_PTR, answer.size(), answer.data());
    const cl::CommandQueue queue(device.context, device.device);
    kernel.setArg(0, buffer);
    const ChildStatusesKept for_the_linker;
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1), cl::NDRange(1));
    queue.enqueueReadBuffer(buffer, CL_TRUE, 0, answer.size(), answer.data());
    return answer;
}

}  // namespace

void probe_type(DeviceContext& device, ProgramSource source, Parameter& parameter) {
    const std::string probe = type_probe_text(parameter.type_name);
    source.text += probe;
    source.digest = Hasher().add(source.digest).add(probe).digest();
    try {
        const std::string answer = run_probe(device, source);
        std::uint64_t size = 0;
        std::memcpy(&size, answer.data(), sizeof size);
        parameter.size = size;
        parameter.type = DataType::parse(&answer[sizeof size]);
    } catch (const Refusal&) {
        // A struct that is only declared has no size, and like void it takes any buffer.
    }
}

MacroValues probe_macros(DeviceContext& device, const std::vector<std::string>& names,
                         const std::vector<std::string>& options) {
    const auto source = with_text({.name = macro_probe_name, .options = options}, probe_text(names));
    MacroValues values;
    std::istringstream lines(run_probe(device, *source));
    for (const std::string& name : names) {
        std::string line;
        if (std::getline(lines, line).eof()) throw Error("the probe for macros gave too short an answer");
        values[name] = line.empty() ? std::nullopt : std::optional(line.substr(1, line.size() - 2));
    }
    return values;
}

}  // namespace pdlb::device
