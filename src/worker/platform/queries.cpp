#include "worker/platform/queries.hpp"

namespace pdlb::worker::platform {
namespace {

/// `get` is an OpenCL query with all its arguments but the last three.
std::string ask(const auto& get) {
    std::size_t size = 0;
    cl_int status = get(0, nullptr, &size);
    std::string bytes(status == CL_SUCCESS ? size : 0, '\0');
    if (!bytes.empty()) status = get(size, bytes.data(), nullptr);
    if (status != CL_SUCCESS) throw cl::Error(status, "a query");
    return bytes;
}

}  // namespace

std::string ask_device(const Query& query, const device::DeviceContext& device) {
    const auto name = cl_uint(query.name);
    if (query.subject == Query::Subject::device && name == CL_DEVICE_HOST_UNIFIED_MEMORY && device.is_stand_in)
        return std::string(sizeof(cl_bool), '\0');  // NOLINT(modernize-return-braced-init-list)
    if (query.subject == Query::Subject::device) return ask(std::bind_front(clGetDeviceInfo, device.device(), name));
    if (query.subject == Query::Subject::platform)
        return ask(std::bind_front(clGetPlatformInfo, device.device.getInfo<CL_DEVICE_PLATFORM>(), name));
    std::vector<cl::ImageFormat> formats;
    device.context.getSupportedImageFormats(query.name, query.index, &formats);
    static_assert(sizeof(cl::ImageFormat) == sizeof(cl_image_format));
    return {reinterpret_cast<const char*>(formats.data()), formats.size() * sizeof(cl_image_format)};
}

std::string ask_program(const Query& query, const ClientProgram& program, const ProgramBuilder& builder,
                        const device::DeviceContext& device) {
    if (query.subject == Query::Subject::binary) return builder.binary_of(program);
    return ask(std::bind_front(clGetProgramBuildInfo, program.handle(), device.device(), cl_uint(query.name)));
}

std::string ask_kernel(const Query& query, ClientKernel& kernel, const ProgramBuilder& builder,
                       const device::DeviceContext& device) {
    const auto name = cl_uint(query.name);
    if (query.subject == Query::Subject::work_group)
        return ask(std::bind_front(clGetKernelWorkGroupInfo, kernel.handle()(), device.device(), name));
    const std::string function = kernel.handle().getInfo<CL_KERNEL_FUNCTION_NAME>();
    if (query.subject == Query::Subject::argument_size) {
        constexpr std::uint64_t longest_value = 65536;
        if (query.name > longest_value) throw cl::Error(CL_INVALID_ARG_SIZE, "clSetKernelArg");
        cl::Kernel(kernel.program().handle, function.c_str())
            .setArg(query.index, query.name, std::string(query.name, '\0').data());
        return "";
    }
    const cl::Kernel described(builder.described(kernel.program()), function.c_str());
    if (query.subject == Query::Subject::kernel) return ask(std::bind_front(clGetKernelInfo, described(), name));
    return ask(std::bind_front(clGetKernelArgInfo, described(), query.index, name));
}

}  // namespace pdlb::worker::platform
