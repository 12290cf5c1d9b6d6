#include "kernel/rewrite/fusion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "job/arguments.hpp"

namespace pdlb::kernel {
namespace {

constexpr std::size_t job_dimension = 2;
constexpr std::size_t widest_alignment = 128;

bool is_value(const Parameter& parameter) {
    return parameter.kind == Parameter::Kind::value;
}

std::size_t rounded_up(std::size_t amount, std::size_t unit) {
    return (amount + unit - 1) / unit * unit;
}

/// Hides the jobs' dimension from the kernel.
std::string builtins_of_one_job(std::size_t dimensions) {
    return replace_builtin("get_global_id", job_dimension, "0") +
           replace_builtin("get_global_size", job_dimension, "1") +
           replace_builtin("get_group_id", job_dimension, "0") + replace_builtin("get_num_groups", job_dimension, "1") +
           fmt::format("#undef get_work_dim\n#define get_work_dim() {}u\n", dimensions);
}

}  // namespace

const Launch* Fusion::only_launch(const JobProfile& profile) {
    if (profile.steps != 1 || profile.launches != 1) return nullptr;
    const Launch& launch = profile.kernels.front().samples.front();
    const auto is_null = [](const Argument& argument) { return std::holds_alternative<NullArgument>(argument); };
    return launch.global.dimensions <= job_dimension && std::ranges::none_of(launch.arguments, is_null) ? &launch
                                                                                                        : nullptr;
}

bool Fusion::suits(const KernelSignature& signature) {
    return can_wrap(signature) && std::ranges::none_of(signature.parameters, [](const Parameter& parameter) {
               return parameter.is_image_or_sampler() || (is_value(parameter) && parameter.size == 0);
           });
}

Fusion::Fusion(const ProgramSource& program, KernelSignature signature, std::size_t dimensions)
    : signature_(std::move(signature)), wrapper_(signature_) {
    lay_out_row();
    wrapper_.name = "pdlb_merged_" + signature_.name;
    std::erase_if(wrapper_.parameters, is_value);
    wrapper_.parameters.push_back({.name = "table", .kind = Parameter::Kind::global, .may_write = false});
    wrapper_.parameters.push_back({.name = "table_start", .type = DataType{Scalar::u64}});
    program_ = wrap_kernel(program, signature_, wrapper_code(dimensions));
}

void Fusion::lay_out_row() {
    std::size_t row_alignment = 1;
    for (const Parameter& parameter : signature_.parameters) {
        const std::size_t bytes = is_value(parameter) ? parameter.size : sizeof(std::uint64_t);
        // A type's size is a multiple of its alignment.
        const std::size_t alignment = std::min(std::size_t{1} << unsigned(std::countr_zero(bytes)), widest_alignment);
        columns_.push_back(rounded_up(row_bytes_, alignment));
        row_bytes_ = columns_.back() + bytes;
        row_alignment = std::max(row_alignment, alignment);
    }
    row_bytes_ = rounded_up(row_bytes_, row_alignment);
}

Wrapper Fusion::wrapper_code(std::size_t dimensions) const {
    Wrapper code{.name = wrapper_.name,
                 .preamble = fmt::format("size_t pdlb_job(void) {{ return get_global_id({}); }}\n{}", job_dimension,
                                         builtins_of_one_job(dimensions)),
                 .prologue = fmt::format(
                     "__global const char* pdlb_row = pdlb_table + pdlb_table_start + pdlb_job() * {};", row_bytes_)};
    for (std::size_t position = 0; position < columns_.size(); ++position) {
        const Parameter& parameter = signature_.parameters[position];
        const std::string name = wrapper_name_of(signature_, position);
        const auto cell = [&](std::string_view type) {
            return fmt::format("*(__global const {}*)(pdlb_row + {})", type, columns_[position]);
        };
        if (!is_value(parameter)) code.parameters.push_back(wrapper_declaration_of(signature_, position));
        if (is_value(parameter)) {
            code.arguments.push_back(cell(parameter.type_name));
        } else if (has_offset(position)) {
            code.arguments.push_back(fmt::format("(__global void*)((__global char*){} + {})", name, cell("ulong")));
        } else {
            code.arguments.push_back(parameter.kind == Parameter::Kind::local ? "(__local void*)" + name : name);
        }
    }
    code.parameters.insert(code.parameters.end(), {"__global const char* pdlb_table", "ulong pdlb_table_start"});
    return code;
}

void Fusion::write_row(const Launch& launch, const std::function<std::size_t(BufferIndex)>& offset_of,
                       std::span<std::byte> row) const {
    for (std::size_t position = 0; position < columns_.size(); ++position) {
        const Argument& argument = launch.arguments[position];
        std::byte* cell = &row[columns_[position]];
        if (const auto* buffer = std::get_if<BufferArgument>(&argument)) {
            const std::uint64_t offset = offset_of(buffer->buffer);
            std::memcpy(cell, &offset, sizeof offset);
        } else if (const auto* number = std::get_if<NumberArgument>(&argument)) {
            const EncodedValue encoded = encode_argument(*number, signature_.parameters[position]);
            std::memcpy(cell, encoded.bytes.data(), encoded.size);
        } else if (const auto* value = std::get_if<BytesArgument>(&argument)) {
            std::ranges::copy(value->bytes, cell);
        }
    }
}

Launch Fusion::launch_of(const Launch& launch, std::size_t count, BufferIndex table, std::size_t table_start) const {
    const auto widened = [](const Extent& extent, std::size_t rest) {
        Extent wide{{rest, rest, rest}, job_dimension + 1};
        std::copy_n(extent.sizes.begin(), extent.dimensions, wide.sizes.begin());
        return wide;
    };
    Launch fused{wrapper_.name, widened(launch.global, 1), widened(launch.local, 1), widened(launch.offset, 0)};
    fused.global.sizes[job_dimension] = count;
    for (std::size_t position = 0; position < columns_.size(); ++position) {
        if (!is_value(signature_.parameters[position])) fused.arguments.push_back(launch.arguments[position]);
    }
    fused.arguments.emplace_back(BufferArgument{table});
    fused.arguments.emplace_back(NumberArgument{{Number(table_start)}});
    return fused;
}

}  // namespace pdlb::kernel
