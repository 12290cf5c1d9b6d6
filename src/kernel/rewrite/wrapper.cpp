#include "kernel/rewrite/wrapper.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace pdlb::kernel {
namespace {

std::string with_call(const std::string& text, const KernelSignature& kernel, const Wrapper& wrapper) {
    return fmt::format("{}\n__kernel void {}({}) {{ {} {}({}); }}\n", text, wrapper.name, join(wrapper.parameters),
                       wrapper.prologue, kernel.name, join(wrapper.arguments));
}

/// The kernel's parameters become variables at the top of its body. Every line keeps its number.
std::string with_new_head(std::string text, const KernelSignature& kernel, const KernelPlace& place,
                          const Wrapper& wrapper) {
    std::string variables = wrapper.prologue;
    for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
        const Parameter& parameter = kernel.parameters[position];
        if (!parameter.is_image_or_sampler() && !parameter.name.empty())
            variables += fmt::format(" {} = {};", parameter.declaration, wrapper.arguments[position]);
    }
    text.insert(place.in_body, variables);
    const std::size_t length = place.after_parameters - place.name;
    const std::string lines(std::size_t(std::ranges::count(text.substr(place.name, length), '\n')), '\n');
    return text.replace(place.name, length, fmt::format("{}({}){}", wrapper.name, join(wrapper.parameters), lines));
}

}  // namespace

bool can_wrap(const KernelSignature& kernel) {
    return kernel.work_item_functions && (kernel.is_callable || kernel.place);
}

std::string wrapper_name_of(const KernelSignature& kernel, std::size_t position) {
    const Parameter& parameter = kernel.parameters[position];
    if (parameter.name.empty()) return fmt::format("pdlb_{}", position);
    return parameter.is_image_or_sampler() ? parameter.name : std::string(wrapped_parameter_prefix) + parameter.name;
}

std::string wrapper_declaration_of(const KernelSignature& kernel, std::size_t position) {
    const Parameter& parameter = kernel.parameters[position];
    std::string type = parameter.type_name;
    if (parameter.kind == Parameter::Kind::global)
        type = parameter.may_write ? "__global void*" : "__global const void*";
    if (parameter.kind == Parameter::Kind::constant) type = "__constant void*";
    // A driver may align local memory only as far as its type asks.
    if (parameter.kind == Parameter::Kind::local) type = "__local ulong16*";
    return type + " " + wrapper_name_of(kernel, position);
}

std::string replace_builtin(std::string_view function, std::size_t dimension, std::string_view value) {
    return fmt::format(
        "size_t pdlb_{0}(uint d) {{ return d == {1} ? {2} : {0}(d); }}\n#undef {0}\n#define {0} pdlb_{0}\n", function,
        dimension, value);
}

std::shared_ptr<const ProgramSource> wrap_kernel(const ProgramSource& program, const KernelSignature& kernel,
                                                 const Wrapper& wrapper) {
    return with_text(program, wrapper.preamble + (kernel.place && !kernel.is_callable
                                                      ? with_new_head(program.text, kernel, *kernel.place, wrapper)
                                                      : with_call(program.text, kernel, wrapper)));
}

}  // namespace pdlb::kernel
