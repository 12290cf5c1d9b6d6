#pragma once

#include <functional>
#include <memory>
#include <string>

#include "device/opencl/commands.hpp"
#include "device/opencl/device_context.hpp"
#include "job/signature.hpp"

namespace pdlb::device {

/// One lane's object for one kernel, since two threads may not set arguments on the same.
class LaneKernel {
public:
    /// With no `signature`, the driver is asked, which cannot list the fields of structs. Throws InputError for an
    /// unknown name.
    LaneKernel(DeviceContext& device, const ProgramSource& source, std::shared_ptr<BuiltProgram> program,
               const std::string& name, const KernelSignature* signature, const CompileListener& on_compile);

    const KernelSignature& signature() const { return signature_; }
    /// For the arguments that `enqueue` does not set.
    cl::Kernel& handle() { return kernel_; }

    /// The work-group size to launch with; no dimensions leaves it to the driver. Throws Refusal if the device cannot
    /// take the launch, and InputError if none could.
    Extent work_group_for(const Launch& launch) const;
    /// Throws Refusal if the device cannot take the launch with this work-group size.
    void check_limits(const Launch& launch, const Extent& local) const;
    /// What may make the driver recompile the kernel.
    BuiltProgram::Variant variant_for(const Launch& launch) const;

    using BufferAt = std::function<const cl::Buffer&(BufferIndex)>;
    /// The arguments must have been checked. True if the driver may have compiled for this launch.
    /// Launches with the same `run` set only the arguments that change. No buffer may be released between them, since
    /// a new one could get its handle.
    bool enqueue(const cl::CommandQueue& queue, const Launch& launch, const BufferAt& buffer_at, cl::Event* event,
                 std::optional<std::uint64_t> run = std::nullopt);

private:
    DeviceContext& device_;
    const CompileListener& on_compile_;  // Its lane's.
    std::shared_ptr<BuiltProgram> program_;
    cl::Kernel kernel_;
    KernelSignature signature_;
    std::array<std::size_t, 3> required_local_;  // Zeros if the kernel requires none.
    std::size_t own_local_bytes_;
    std::optional<BuiltProgram::Variant> last_variant_;
    std::optional<std::uint64_t> last_run_;
    GivenArguments given_;
};

}  // namespace pdlb::device
