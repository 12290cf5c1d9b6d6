#include "job/arguments.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstring>

#include "job/images.hpp"
#include "job/struct_layout.hpp"
#include "pdlb/error.hpp"
#include "support/text.hpp"

namespace pdlb::inline job {
namespace {

using Kind = Parameter::Kind;

std::string what_it_takes(const Parameter& parameter) {
    switch (parameter.kind) {
        case Kind::value:
            return fmt::format("a value of type {}", parameter.type_name);
        case Kind::global:
        case Kind::constant:
            return fmt::format("a buffer of {}", parameter.type_name);
        case Kind::local:
            return R"(a size of local memory, as in {"local": 1024} or pdlb::local)";
        case Kind::image:
            return "a buffer, as an image";
        case Kind::sampler:
            break;
    }
    return R"(a sampler, as in {"sampler": "linear"} or pdlb's `sampler`)";
}

void require_kind(bool fits, const Parameter& parameter, std::string_view given) {
    if (!fits) throw InputError(fmt::format("it takes {}, but is given {}", what_it_takes(parameter), given));
}

/// Scalars may be read as vectors and the reverse, except that the padding of a vector of three must be there.
bool may_be_read_as(const DataType& stored, const DataType& read) {
    if (stored.scalar != read.scalar) return false;
    return (stored.width != 3 && read.width != 3) || stored.stored_width() == read.stored_width();
}

void check_as_struct(const BufferSpec& buffer, const std::optional<DataType>& type, const Parameter& parameter) {
    if (parameter.size == 0) return;
    // A buffer that starts on the device is only storage, of any type and size.
    if (!std::holds_alternative<Borrowed>(buffer.contents) && !buffer.source()) return;
    if (type) return check_numbers_as_struct(type->scalar, parameter);
    check_bytes_as_struct(buffer.bytes, parameter);
}

void check_buffer(const BufferArgument& argument, const BufferSpec& buffer, const Parameter& parameter) {
    if (parameter.kind == Kind::image) return check_image(buffer, parameter);
    require_kind(parameter.kind == Kind::global || parameter.kind == Kind::constant, parameter, "a buffer");
    const StructLayout* layout = argument.layout != nullptr ? argument.layout : buffer.layout;
    if (layout != nullptr) return check_layout(*layout, parameter);
    const std::optional<DataType>& type = argument.type ? argument.type : buffer.type;
    if (!parameter.type) return check_as_struct(buffer, type, parameter);
    if (!type || may_be_read_as(*type, *parameter.type)) return;
    const bool is_padding = type->scalar == parameter.type->scalar;
    throw InputError(
        fmt::format("it points to {0}, but buffer '{1}' holds {2}{3}: give the buffer type {0}, or change the kernel",
                    parameter.type->name(), buffer.name, type->name(),
                    is_padding ? ", and a vector of three takes the room of four (vload3 reads packed triples)" : ""));
}

/// Kept apart, so that the usual argument does not pay for its errors' stack frame.
[[gnu::noinline]] EncodedValue encode_any(const NumberArgument& argument, const Parameter& parameter) {
    if (!parameter.type && (parameter.size != 0 || !argument.type)) {
        throw InputError(fmt::format(R"({} is a struct, or a typedef that could not be resolved: give its bytes, or )"
                                     R"(the number's type, as in {{"float": 2}})",
                                     parameter.type_name));
    }
    const DataType type = parameter.type ? *parameter.type : *argument.type;
    if (argument.type && !argument.converts && *argument.type != type) {
        throw InputError(fmt::format("it is of type {}, but is given as {}", type.name(), argument.type->name()));
    }
    const std::vector<Number>& values = argument.values;
    if (values.size() != 1 && values.size() != type.width) {
        throw InputError(fmt::format("it is of type {}, but is given {} numbers", type.name(), values.size()));
    }
    EncodedValue encoded{.size = type.size()};
    for (std::size_t index = 0; index < type.width; ++index) {
        encode_scalar(values[index % values.size()], type.scalar, &encoded.bytes.at(index * size_of(type.scalar)));
    }
    return encoded;
}

void check_argument(const Argument& argument, const Parameter& parameter, const JobSpec& job) {
    if (const auto* buffer = std::get_if<BufferArgument>(&argument)) {
        check_buffer(*buffer, job.buffers.at(buffer->buffer), parameter);
    } else if (const auto* number = std::get_if<NumberArgument>(&argument)) {
        require_kind(parameter.kind == Kind::value, parameter, "a number");
        if (!count_in(*number, parameter)) encode_any(*number, parameter);
    } else if (const auto* value = std::get_if<BytesArgument>(&argument)) {
        require_kind(parameter.kind == Kind::value, parameter, "a struct");
        if (value->layout != nullptr) check_layout(*value->layout, parameter);
        check_bytes_as_struct(value->bytes.size(), parameter);
    } else if (std::holds_alternative<SamplerArgument>(argument)) {
        require_kind(parameter.kind == Kind::sampler, parameter, "a sampler");
    } else if (std::holds_alternative<NullArgument>(argument)) {
        require_kind(parameter.kind == Kind::global || parameter.kind == Kind::constant, parameter, "a null pointer");
    } else {
        require_kind(parameter.kind == Kind::local, parameter, "local memory");
        // The caller puts nothing there, so only the size of a struct matters.
        const StructLayout* layout = std::get<LocalArgument>(argument).layout;
        if (layout != nullptr && !parameter.type && layout->size < parameter.size) check_layout(*layout, parameter);
    }
}

}  // namespace

std::optional<std::int32_t> count_in(const NumberArgument& argument, const Parameter& parameter) {
    using enum Scalar;
    if (!parameter.type || parameter.type->width != 1 || argument.values.size() != 1) return std::nullopt;
    const Scalar scalar = parameter.type->scalar;
    const bool holds_counts = scalar == i32 || scalar == u32 || scalar == i64 || scalar == u64;
    const bool agrees = !argument.type || argument.converts || argument.type == parameter.type;
    return holds_counts && agrees ? as_small_count(argument.values.front()) : std::nullopt;
}

EncodedValue encode_argument(const NumberArgument& argument, const Parameter& parameter) {
    const std::optional<std::int32_t> count = count_in(argument, parameter);
    if (!count) return encode_any(argument, parameter);
    static_assert(std::endian::native == std::endian::little);
    const Scalar scalar = parameter.type->scalar;
    EncodedValue encoded{.size = scalar == Scalar::i32 || scalar == Scalar::u32 ? 4U : 8U};
    std::memcpy(encoded.bytes.data(), &*count, sizeof *count);
    return encoded;
}

void check_arguments(const Launch& launch, const KernelSignature& signature, const JobSpec& job) {
    if (launch.arguments.size() != signature.parameters.size()) {
        std::vector<std::string> names;
        names.reserve(signature.parameters.size());
        for (const Parameter& parameter : signature.parameters) names.push_back(parameter.name);
        throw InputError(fmt::format("kernel '{}' takes {} arguments ({}), but is given {}", launch.kernel,
                                     names.size(), join(names), launch.arguments.size()));
    }
    for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
        const Parameter& parameter = signature.parameters[position];
        try {
            check_argument(launch.arguments[position], parameter, job);
        } catch (const InputError& error) {
            throw InputError(fmt::format("kernel '{}', argument {} ('{}'): {}", launch.kernel, position + 1,
                                         parameter.name, error.what()));
        }
    }
}

}  // namespace pdlb::inline job
