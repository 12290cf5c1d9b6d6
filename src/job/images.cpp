#include "job/images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "pdlb/error.hpp"

namespace pdlb::inline job {
namespace {

/// The functions for another type of channel would give garbage.
void check_channels(const BufferSpec& image, const std::vector<Scalar>& taken) {
    using enum Scalar;
    const Scalar stored = image.type->scalar;
    const bool is_signed = stored == i8 || stored == i16 || stored == i32;
    const Scalar given = !has_integer_channels(image) ? f32 : is_signed ? i32 : u32;
    if (taken.empty() || std::ranges::count(taken, given) > 0) return;
    if (given == f32) {
        throw InputError(
            fmt::format(R"(the kernel takes pixels as integers: give buffer '{}' an integer type and )"
                        R"("image": "integer" (in a program, `integer`), or use read_imagef and write_imagef)",
                        image.name));
    }
    throw InputError(fmt::format(
        "buffer '{0}' has {1} integer channels, and the kernel takes pixels as {2}: use "
        "read_image{3} and write_image{3}, or an image of another type",
        image.name, is_signed ? "signed" : "unsigned", DataType{taken.front()}.name(), is_signed ? "i" : "ui"));
}

}  // namespace

void check_image(const BufferSpec& buffer, const Parameter& parameter) {
    if (!parameter.type_name.ends_with("image2d_t")) {
        throw InputError(fmt::format("it is of type {}, and jobs can pass only image2d_t: use that, or a pointer",
                                     parameter.type_name));
    }
    if (!buffer.image || !buffer.type || buffer.bytes == 0) {
        throw InputError(
            fmt::format("it is an image, so buffer '{}' must not be empty, and needs the shape [height, width] in a "
                        "job file, or pdlb's `image` in a program",
                        buffer.name));
    }
    if (buffer.type->width == 3 || buffer.type->width > 4 || size_of(buffer.type->scalar) > 4) {
        throw InputError(
            fmt::format("it is an image, and buffer '{}' holds {}: a pixel has 1, 2 or 4 channels of at most 32 bits, "
                        "such as uchar4 or float",
                        buffer.name, buffer.type->name()));
    }
    check_channels(buffer, parameter.channel_types);
}

bool has_integer_channels(const BufferSpec& image) {
    return !is_floating(image.type->scalar) && (image.image->integer || size_of(image.type->scalar) == 4);
}

std::vector<Scalar> channel_types_named_in(std::string_view code) {
    std::set<Scalar> types;
    for (std::size_t at = 0; at < code.size(); ++at) {
        const std::string_view rest = code.substr(at);
        if (rest.starts_with("//")) at = std::min(code.find('\n', at), code.size());
        if (rest.starts_with("/*")) at = std::min(code.find("*/", at + 2), code.size()) + 1;
        if (rest.starts_with("_imagef") || rest.starts_with("_imageh")) types.insert(Scalar::f32);
        if (rest.starts_with("_imagei")) types.insert(Scalar::i32);
        if (rest.starts_with("_imageui")) types.insert(Scalar::u32);
    }
    return {types.begin(), types.end()};
}

std::vector<const BufferSpec*> images_of(const KernelUse& use, const KernelSignature& signature, const JobSpec& job) {
    std::vector<const BufferSpec*> images;
    for (const auto& [position, buffer] : use.bindings) {
        if (position >= signature.parameters.size() || signature.parameters[position].kind != Parameter::Kind::image)
            continue;
        check_image(job.buffers[buffer], signature.parameters[position]);
        images.push_back(&job.buffers[buffer]);
    }
    return images;
}

std::string why_not_as_image(const BufferSpec& image, const DeviceInfo& device) {
    if (device.max_image_width == 0) {
        return fmt::format("a kernel takes buffer '{}' as an image, and the device has no images", image.name);
    }
    if (image.image->width <= device.max_image_width && image.image->height <= device.max_image_height) return "";
    return fmt::format("buffer '{}' has {} by {} pixels, and the device's images at most {} by {}: take it by pointer",
                       image.name, image.image->width, image.image->height, device.max_image_width,
                       device.max_image_height);
}

}  // namespace pdlb::inline job
