#include "device/opencl/float_support.hpp"

#include "device/opencl/cl.hpp"

namespace pdlb::device {

bool has_exact_floats(const FoundDevice& device) {
    constexpr cl_device_fp_config needed =
        CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    try {
        return (cl::Device(device.handle, true).getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & needed) == needed;
    } catch (const cl::Error& error) {
        throw Error(describe(error));
    }
}

}  // namespace pdlb::device
