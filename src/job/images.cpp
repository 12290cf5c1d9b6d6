#include "job/images.hpp"

#include <fmt/core.h>

#include "pdlb/error.hpp"

namespace pdlb::core {

void check_image(const BufferSpec& buffer, const Parameter& parameter) {
    if (!parameter.type_name.ends_with("image2d_t")) {
        throw InputError(fmt::format("it is of type {}, and jobs can pass only image2d_t: use that, or a pointer",
                                     parameter.type_name));
    }
    if (!buffer.image || !buffer.type || buffer.bytes == 0) {
        throw InputError(fmt::format(
            "it is an image, so buffer '{}' must be a job file's buffer of shape [height, width], and not empty",
            buffer.name));
    }
    if (buffer.type->width == 3 || buffer.type->width > 4 || size_of(buffer.type->scalar) > 4) {
        throw InputError(
            fmt::format("it is an image, and buffer '{}' holds {}: a pixel has 1, 2 or 4 channels of at most 32 bits, "
                        "such as uchar4 or float",
                        buffer.name, buffer.type->name()));
    }
}

bool has_integer_channels(const BufferSpec& image) {
    return !is_floating(image.type->scalar) && (image.image->integer || size_of(image.type->scalar) == 4);
}

std::optional<bool> takes_integer_pixels(const ProgramSource& program) {
    const auto mentions = [&](const char* ending) { return program.text.find(ending) != std::string::npos; };
    const bool has_integer_calls = mentions("_imagei") || mentions("_imageui");
    const bool has_float_calls = mentions("_imagef") || mentions("_imageh");
    return has_integer_calls != has_float_calls ? std::optional(has_integer_calls) : std::nullopt;
}

void check_channels(const BufferSpec& image, const ProgramSource& program) {
    const std::optional<bool> takes_integers = takes_integer_pixels(program);
    if (!takes_integers || *takes_integers == has_integer_channels(image)) return;
    throw InputError(
        *takes_integers
            ? fmt::format(R"(the program takes pixels as integers: give buffer '{}' an integer type and "image": )"
                          R"("integer", or use read_imagef and write_imagef)",
                          image.name)
            : fmt::format("buffer '{}' has integer channels, and the program takes pixels as floats: use read_imageui "
                          "and write_imageui, or a normalized or float image",
                          image.name));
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

}  // namespace pdlb::core
