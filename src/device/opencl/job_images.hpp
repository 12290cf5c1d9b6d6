#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "device/opencl/lane_kernel.hpp"

namespace pdlb::device {

/// Throws Refusal unless the device can hold the buffer as an image.
void require_image_support(const DeviceContext& device, const BufferSpec& image);

/// One job's images and samplers. OpenCL 1.2 cannot view a buffer as a two-dimensional image, so an image is a copy on
/// the device: made before a launch unless it is current, and copied back after one that writes it. The buffer always
/// has the true contents. Reading and writing have an image each, so one launch may do both to one buffer.
class JobImages {
public:
    JobImages(const DeviceContext& device, const JobSpec& job,
              const std::vector<std::shared_ptr<DeviceBuffer>>& buffers)
        : device_(device), job_(job), buffers_(buffers) {}

    /// Before a launch, whose arguments have been checked: sets those that are images and samplers.
    void bind(const cl::CommandQueue& queue, LaneKernel& kernel, const Launch& launch);
    /// After it.
    void take_back(const cl::CommandQueue& queue, const KernelSignature& signature, const Launch& launch);
    /// Something other than a launch changes the buffer.
    void note_change(BufferIndex buffer);

private:
    struct Copy {
        cl::Image2D image;
        bool is_current = false;
    };

    const cl::Image2D& current_image(const cl::CommandQueue& queue, BufferIndex buffer, bool written);
    const cl::Sampler& sampler_for(const SamplerArgument& argument);

    const DeviceContext& device_;
    const JobSpec& job_;
    const std::vector<std::shared_ptr<DeviceBuffer>>& buffers_;
    std::map<std::pair<BufferIndex, bool>, Copy> copies_;  // By whether kernels write it.
    std::vector<std::pair<SamplerArgument, cl::Sampler>> samplers_;
};

}  // namespace pdlb::device
