#include "device/opencl/job_images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "job/images.hpp"

namespace pdlb::device {
namespace {

cl_channel_type channel_type_of(const BufferSpec& image) {
    const bool integer = has_integer_channels(image);
    switch (image.type->scalar) {
        case Scalar::u8:
            return integer ? CL_UNSIGNED_INT8 : CL_UNORM_INT8;
        case Scalar::i8:
            return integer ? CL_SIGNED_INT8 : CL_SNORM_INT8;
        case Scalar::u16:
            return integer ? CL_UNSIGNED_INT16 : CL_UNORM_INT16;
        case Scalar::i16:
            return integer ? CL_SIGNED_INT16 : CL_SNORM_INT16;
        case Scalar::u32:
            return CL_UNSIGNED_INT32;
        case Scalar::i32:
            return CL_SIGNED_INT32;
        case Scalar::f16:
            return CL_HALF_FLOAT;
        default:
            return CL_FLOAT;
    }
}

cl::ImageFormat image_format_of(const BufferSpec& image) {
    const cl_channel_order order = image.type->width == 1 ? CL_R : image.type->width == 2 ? CL_RG : CL_RGBA;
    return {order, channel_type_of(image)};
}

cl::array<cl::size_type, 3> region_of(const BufferSpec& image) {
    return {image.image->width, image.image->height, 1};
}

}  // namespace

void require_image_support(const DeviceContext& device, const BufferSpec& image) {
    if (const std::string reason = why_not_as_image(image, device.info); !reason.empty()) throw Refusal(reason);
    std::vector<cl::ImageFormat> formats;
    device.context.getSupportedImageFormats(CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D, &formats);
    const auto is_wanted = [wanted = image_format_of(image)](const cl::ImageFormat& format) {
        return format.image_channel_order == wanted.image_channel_order &&
               format.image_channel_data_type == wanted.image_channel_data_type;
    };
    // PoCL 3.1 lists these, but reads and writes other values. 7.1 is known to be right.
    const bool is_broken =
        device.info.pocl_version().value_or(7) < 7 && image.type->scalar == Scalar::f16 && image.type->width < 4;
    if (!is_broken && std::ranges::any_of(formats, is_wanted)) return;
    throw Refusal(fmt::format("buffer '{}' holds {}, and the device has no such images: use uchar4, ushort4 or float4",
                              image.name, image.type->name()));
}

const cl::Image2D& JobImages::current_image(const cl::CommandQueue& queue, BufferIndex buffer, bool written) {
    const BufferSpec& spec = job_.buffers[buffer];
    Copy& copy = copies_[{buffer, written}];
    if (copy.image() == nullptr) {
        copy.image = {device_.context, CL_MEM_READ_WRITE, image_format_of(spec), spec.image->width, spec.image->height};
    }
    // Even to be written: a kernel may leave some pixels as they were.
    if (!std::exchange(copy.is_current, true)) {
        const DeviceBuffer& from = *buffers_[buffer];
        queue.enqueueCopyBufferToImage(from.allocation(), copy.image, from.offset_in_allocation(), {}, region_of(spec));
    }
    return copy.image;
}

const cl::Sampler& JobImages::sampler_for(const SamplerArgument& argument) {
    for (const auto& [known, sampler] : samplers_) {
        if (known == argument) return sampler;
    }
    constexpr std::array<cl_addressing_mode, 5> modes{CL_ADDRESS_NONE, CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP,
                                                      CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT};
    cl::Sampler sampler(device_.context, argument.normalized ? CL_TRUE : CL_FALSE,
                        modes.at(std::size_t(argument.address)),
                        argument.linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST);
    return samplers_.emplace_back(argument, std::move(sampler)).second;
}

void JobImages::bind(const cl::CommandQueue& queue, LaneKernel& kernel, const Launch& launch) {
    for (cl_uint position = 0; position < launch.arguments.size(); ++position) {
        const Parameter& parameter = kernel.signature().parameters[position];
        if (!parameter.is_image_or_sampler()) continue;
        const Argument& argument = launch.arguments[position];
        if (const auto* image = std::get_if<BufferArgument>(&argument)) {
            kernel.handle().setArg(position, current_image(queue, image->buffer, parameter.may_write));
        } else {
            kernel.handle().setArg(position, sampler_for(std::get<SamplerArgument>(argument)));
        }
    }
}

void JobImages::take_back(const cl::CommandQueue& queue, const KernelSignature& signature, const Launch& launch) {
    if (copies_.empty()) return;
    for (std::size_t position = 0; position < launch.arguments.size(); ++position) {
        const auto* argument = std::get_if<BufferArgument>(&launch.arguments[position]);
        const Parameter& parameter = signature.parameters[position];
        if (argument == nullptr || !parameter.may_write) continue;
        note_change(argument->buffer);
        if (parameter.kind != Parameter::Kind::image) continue;
        Copy& copy = copies_.at({argument->buffer, true});
        const DeviceBuffer& to = *buffers_[argument->buffer];
        queue.enqueueCopyImageToBuffer(copy.image, to.allocation(), {}, region_of(job_.buffers[argument->buffer]),
                                       to.offset_in_allocation());
        copy.is_current = true;
    }
}

void JobImages::note_change(BufferIndex buffer) {
    for (auto& [key, copy] : copies_) {
        if (key.first == buffer) copy.is_current = false;
    }
}

}  // namespace pdlb::device
