#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/device_info.hpp"
#include "job/profile.hpp"
#include "job/signature.hpp"

// The rules for buffers that kernels take as image2d_t.

namespace pdlb::inline job {

/// Throws InputError unless the buffer can be bound as the image that `parameter` is.
void check_image(const BufferSpec& buffer, const Parameter& parameter);

/// Whether kernels see its channels through read_imagei or read_imageui, and not read_imagef.
bool has_integer_channels(const BufferSpec& image);
/// The types of channel whose functions, such as read_imageui, the code names outside its comments.
std::vector<Scalar> channel_types_named_in(std::string_view code);

/// The buffers that the launches pass as images, once for each parameter that they are passed for.
std::vector<const BufferSpec*> images_of(const KernelUse& use, const KernelSignature& signature, const JobSpec& job);

/// Why the device cannot hold the buffer as an image. Empty if it can.
std::string why_not_as_image(const BufferSpec& image, const DeviceInfo& device);

}  // namespace pdlb::inline job
