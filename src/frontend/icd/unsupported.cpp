// The functions that pdlb's platform leaves to a device's own driver.

#include "frontend/icd/connection.hpp"
#include "frontend/icd/objects.hpp"

namespace pdlb::icd {
namespace {

/// For a function that the device has only if its answer to `feature` is not zero. If it has, the program needs the
/// direct route. Otherwise it gets `status`, as from the driver.
cl_int lack(const char* function, cl_device_info feature, cl_int status) {
    run_locked([&] {
        if (feature == 0 || drivers_info(feature).find_first_not_of('\0') == std::string::npos) return;
        Connection::get().ask(calls::Unsupported{function});
    });
    return status;
}

template <class Result, class... Arguments>
Result as_result(cl_int status, Arguments... arguments) {
    if constexpr (std::is_same_v<Result, cl_int>) {
        return status;
    } else {
        const auto last =
            (static_cast<void>(arguments), ..., std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)));
        if constexpr (std::is_same_v<decltype(last), cl_int* const>) {
            if (last != nullptr) *last = status;
        }
        return Result();
    }
}

}  // namespace

void add_unsupported_functions(cl_icd_dispatch& table) {
#define PDLB_LACKS(function, feature, status)                                     \
    table.function = [](auto... arguments) {                                      \
        using Result = decltype(cl_icd_dispatch().function(arguments...));        \
        return as_result<Result>(lack(#function, feature, status), arguments...); \
    }
#define PDLB_LACKS_SVM(function) PDLB_LACKS(function, CL_DEVICE_SVM_CAPABILITIES, CL_INVALID_OPERATION)
#define PDLB_LACKS_GRAPHICS(function) PDLB_LACKS(function, 0, CL_INVALID_CONTEXT)
    PDLB_LACKS_SVM(clSVMAlloc);
    PDLB_LACKS_SVM(clSVMFree);
    PDLB_LACKS_SVM(clEnqueueSVMFree);
    PDLB_LACKS_SVM(clEnqueueSVMMemcpy);
    PDLB_LACKS_SVM(clEnqueueSVMMemFill);
    PDLB_LACKS_SVM(clEnqueueSVMMap);
    PDLB_LACKS_SVM(clEnqueueSVMUnmap);
    PDLB_LACKS_SVM(clEnqueueSVMMigrateMem);
    PDLB_LACKS_SVM(clSetKernelArgSVMPointer);
    PDLB_LACKS_SVM(clSetKernelExecInfo);
    PDLB_LACKS(clCreatePipe, CL_DEVICE_PIPE_MAX_PACKET_SIZE, CL_INVALID_OPERATION);
    PDLB_LACKS(clGetPipeInfo, 0, CL_INVALID_MEM_OBJECT);
    PDLB_LACKS(clCreateProgramWithIL, CL_DEVICE_IL_VERSION, CL_INVALID_OPERATION);
    PDLB_LACKS(clSetProgramSpecializationConstant, 0, CL_INVALID_OPERATION);
    PDLB_LACKS(clSetProgramReleaseCallback, 0, CL_INVALID_OPERATION);
    PDLB_LACKS(clCreateProgramWithBuiltInKernels, CL_DEVICE_BUILT_IN_KERNELS, CL_INVALID_VALUE);
    PDLB_LACKS(clCreateSubDevices, CL_DEVICE_PARTITION_PROPERTIES, CL_INVALID_VALUE);
    PDLB_LACKS(clGetKernelSubGroupInfo, CL_DEVICE_MAX_NUM_SUB_GROUPS, CL_INVALID_OPERATION);
    PDLB_LACKS(clGetKernelSubGroupInfoKHR, CL_DEVICE_MAX_NUM_SUB_GROUPS, CL_INVALID_OPERATION);
    PDLB_LACKS(clSetDefaultDeviceCommandQueue, CL_DEVICE_MAX_ON_DEVICE_QUEUES, CL_INVALID_OPERATION);
    PDLB_LACKS(clCreateSubDevicesEXT, 0, CL_INVALID_VALUE);
    PDLB_LACKS(clRetainDeviceEXT, 0, CL_SUCCESS);
    PDLB_LACKS(clReleaseDeviceEXT, 0, CL_SUCCESS);
    PDLB_LACKS_GRAPHICS(clCreateFromGLBuffer);
    PDLB_LACKS_GRAPHICS(clCreateFromGLTexture);
    PDLB_LACKS_GRAPHICS(clCreateFromGLTexture2D);
    PDLB_LACKS_GRAPHICS(clCreateFromGLTexture3D);
    PDLB_LACKS_GRAPHICS(clCreateFromGLRenderbuffer);
    PDLB_LACKS_GRAPHICS(clGetGLObjectInfo);
    PDLB_LACKS_GRAPHICS(clGetGLTextureInfo);
    PDLB_LACKS_GRAPHICS(clEnqueueAcquireGLObjects);
    PDLB_LACKS_GRAPHICS(clEnqueueReleaseGLObjects);
    PDLB_LACKS_GRAPHICS(clGetGLContextInfoKHR);
    PDLB_LACKS_GRAPHICS(clCreateEventFromGLsyncKHR);
    PDLB_LACKS_GRAPHICS(clCreateFromEGLImageKHR);
    PDLB_LACKS_GRAPHICS(clEnqueueAcquireEGLObjectsKHR);
    PDLB_LACKS_GRAPHICS(clEnqueueReleaseEGLObjectsKHR);
    PDLB_LACKS_GRAPHICS(clCreateEventFromEGLSyncKHR);
#undef PDLB_LACKS_GRAPHICS
#undef PDLB_LACKS_SVM
#undef PDLB_LACKS
    table.clEnqueueNativeKernel = [](auto...) {
        cl_device_exec_capabilities kinds = 0;
        run_locked([&] { kinds = device_value<cl_device_exec_capabilities>(CL_DEVICE_EXECUTION_CAPABILITIES); });
        return lack("clEnqueueNativeKernel",
                    (kinds & CL_EXEC_NATIVE_KERNEL) != 0 ? CL_DEVICE_EXECUTION_CAPABILITIES : 0, CL_INVALID_OPERATION);
    };
}

}  // namespace pdlb::icd
