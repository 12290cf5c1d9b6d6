// Needs shared virtual memory, which only a device's own driver has. It asks for a GPU, and prints its device's name.

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>

int main(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_uint count = 0;
    char name[256] = "";
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) return 1;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, &count) != CL_SUCCESS || count != 1) return 2;
    if (clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL) != CL_SUCCESS) return 3;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    void* memory = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    if (memory == NULL) return 4;
    clSVMFree(context, memory);
    printf("%s\n", name);
    return clReleaseContext(context) == CL_SUCCESS ? 0 : 5;
}
