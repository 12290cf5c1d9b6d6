#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "device/opencl/cl.hpp"
#include "job/arguments.hpp"

// A job's steps, in OpenCL's terms.

namespace pdlb::device {

inline cl::NDRange as_range(const Extent& extent) {
    const auto [x, y, z] = extent.sizes;
    if (extent.dimensions == 0) return cl::NullRange;
    return extent.dimensions == 1 ? cl::NDRange(x) : extent.dimensions == 2 ? cl::NDRange(x, y) : cl::NDRange(x, y, z);
}

/// The small arguments that a kernel has been given, so that a run of launches sets only those that change.
class GivenArguments {
public:
    /// True if it has that value already. Otherwise the caller must set it.
    bool has(std::size_t position, const void* value, std::size_t size) {
        std::optional<std::uint64_t> bits;
        if (size <= sizeof(std::uint64_t)) std::memcpy(&bits.emplace(0), value, size);
        if (position >= bits_.size()) bits_.resize(position + 1);
        return std::exchange(bits_[position], bits) == bits && bits;
    }
    void forget() { bits_.clear(); }

private:
    std::vector<std::optional<std::uint64_t>> bits_;
};

/// The arguments must have been checked. `buffer_at` gives the cl::Buffer for a BufferIndex. Images and samplers are
/// left to JobImages.
template <class BufferAt>
void set_arguments(cl::Kernel& kernel, const Launch& launch, const KernelSignature& signature,
                   const BufferAt& buffer_at, GivenArguments* given = nullptr) {
    const auto set = [&](cl_uint position, std::size_t size, const void* value) {
        if (given == nullptr || !given->has(position, value, size)) kernel.setArg(position, size, value);
    };
    for (cl_uint position = 0; position < launch.arguments.size(); ++position) {
        const Argument& argument = launch.arguments[position];
        if (signature.parameters[position].is_image_or_sampler()) continue;
        if (const auto* buffer = std::get_if<BufferArgument>(&argument)) {
            cl_mem memory = buffer_at(buffer->buffer)();
            set(position, sizeof(cl_mem), static_cast<const void*>(&memory));
        } else if (const auto* number = std::get_if<NumberArgument>(&argument)) {
            const EncodedValue encoded = encode_argument(*number, signature.parameters[position]);
            set(position, encoded.size, encoded.bytes.data());
        } else if (const auto* value = std::get_if<BytesArgument>(&argument)) {
            set(position, value->bytes.size(), value->bytes.data());
        } else if (std::holds_alternative<NullArgument>(argument)) {
            cl_mem none = nullptr;
            set(position, sizeof(cl_mem), static_cast<const void*>(&none));
        } else {  // OpenCL has no empty local memory.
            kernel.setArg(position, cl::Local(std::max<std::size_t>(std::get<LocalArgument>(argument).bytes, 1)));
        }
    }
}

inline void enqueue_fill(const cl::CommandQueue& queue, const cl::Buffer& buffer, std::size_t offset, std::size_t size,
                         std::span<const std::byte> pattern) {
    if (size == 0) return;
    // Drivers may fill one pattern at a time, so words are faster than bytes.
    std::array<std::byte, 128> longer{};
    std::size_t length = pattern.size();
    while (length < 4 && (offset | size) % (2 * length) == 0) length *= 2;
    for (std::size_t at = 0; at < length; ++at) longer.at(at) = pattern[at % pattern.size()];
    // The C++ bindings take only patterns whose size is known when compiling.
    const cl_int status =
        clEnqueueFillBuffer(queue(), buffer(), longer.data(), length, offset, size, 0, nullptr, nullptr);
    if (status != CL_SUCCESS) throw cl::Error(status, "clEnqueueFillBuffer");
}

}  // namespace pdlb::device
