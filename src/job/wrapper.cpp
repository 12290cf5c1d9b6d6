#include "job/wrapper.hpp"

#include <fmt/core.h>

namespace pdlb::core {

bool can_wrap(const ProgramSource& program) {
    return program.text.find("get_global_linear_id") == std::string::npos;
}

std::string wrapper_type_of(const Parameter& parameter) {
    const std::string pointer = parameter.may_write ? "void*" : "const void*";
    switch (parameter.kind) {
        case Parameter::Kind::global:
            return "__global " + pointer;
        case Parameter::Kind::constant:
            return "__constant void*";
        case Parameter::Kind::local:  // A driver may align local memory only as far as its type asks.
            return "__local ulong16*";
        case Parameter::Kind::image:
            return "__read_only " + parameter.type_name;
        case Parameter::Kind::value:
        case Parameter::Kind::sampler:
            break;
    }
    return parameter.type_name;
}

std::string replace_builtin(std::string_view function, std::size_t dimension, std::string_view value) {
    return fmt::format(
        "size_t pdlb_{0}(uint d) {{ return d == {1} ? {2} : {0}(d); }}\n#undef {0}\n#define {0} pdlb_{0}\n", function,
        dimension, value);
}

std::shared_ptr<const ProgramSource> wrap_program(const std::string& before, const ProgramSource& program,
                                                  const std::string& after) {
    std::string text = before + program.text + "\n" + after;
    const Digest digest = Hasher().add(program.digest).add(text).digest();
    return std::make_shared<ProgramSource>(ProgramSource{program.name, std::move(text), program.options, digest});
}

}  // namespace pdlb::core
