#pragma once

#include <array>
#include <cstddef>

#include "job/job.hpp"
#include "job/signature.hpp"

namespace pdlb::inline job {

/// Throws InputError, naming the kernel and the parameter, unless every argument fits its parameter.
void check_arguments(const Launch& launch, const KernelSignature& signature, const JobSpec& job);

/// Its value, if it is the usual kind of argument: a small count that fits an integer of 32 or 64 bits.
std::optional<std::int32_t> count_in(const NumberArgument& argument, const Parameter& parameter);

/// A number or a vector as a kernel takes it.
struct EncodedValue {
    std::array<std::byte, 128> bytes{};
    std::size_t size = 0;
};

/// Throws InputError if the argument does not fit.
EncodedValue encode_argument(const NumberArgument& argument, const Parameter& parameter);

}  // namespace pdlb::inline job
