// An OpenCL driver that only lists GPUs, as other vendors' drivers describe theirs.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct _cl_platform_id {
    const cl_icd_dispatch* dispatch;
    const char* name;
};

struct _cl_device_id {
    const cl_icd_dispatch* dispatch;
    cl_platform_id platform;
    const char* name;
    cl_uint vendor;
    const char* extensions;
    cl_uint bus;
};

static const cl_icd_dispatch dispatch;

static struct _cl_platform_id platforms[] = {{&dispatch, "Clover"},
                                             {&dispatch, "rusticl"},
                                             {&dispatch, "AMD"},
                                             {&dispatch, "NVIDIA CUDA"},
                                             {&dispatch, "Other"}};

static struct _cl_device_id devices[] = {
    {&dispatch, &platforms[0], "Radeon (polaris10)", 0x1002, "", 0},
    {&dispatch, &platforms[1], "Radeon (radeonsi)", 0x1002, "cl_khr_pci_bus_info", 0xc3},
    {&dispatch, &platforms[2], "gfx803", 0x1002, "cl_amd_device_attribute_query", 0x03},
    {&dispatch, &platforms[2], "gfx803", 0x1002, "cl_amd_device_attribute_query", 0xc3},
    {&dispatch, &platforms[3], "Tesla", 0x10de, "cl_nv_device_attribute_query", 0x41},
    {&dispatch, &platforms[4], "Tesla", 0x10de, "", 0},
};

static cl_int answer(const void* value, size_t size, size_t room, void* out, size_t* size_out) {
    if (out != NULL && room < size) return CL_INVALID_VALUE;
    if (out != NULL) memcpy(out, value, size);
    if (size_out != NULL) *size_out = size;
    return CL_SUCCESS;
}

static cl_int list_platforms(cl_uint room, cl_platform_id* out, cl_uint* count) {
    // It starts only once the file that FAKE_DRIVER_AWAITS names is there, and fails after a minute without.
    const char* awaited = getenv("FAKE_DRIVER_AWAITS");
    for (int looks = 0; awaited != NULL && access(awaited, F_OK) != 0; ++looks) {
        if (looks == 6000) abort();
        usleep(10000);
    }
    // FAKE_DRIVER_CARD leaves only NVIDIA's platform, and names its card.
    const char* card = getenv("FAKE_DRIVER_CARD");
    if (card != NULL) devices[4].name = card;
    const cl_uint first = card != NULL ? 3 : 0;
    const cl_uint all = card != NULL ? 1 : sizeof platforms / sizeof *platforms;
    for (cl_uint at = 0; out != NULL && at < room && at < all; ++at) out[at] = &platforms[first + at];
    if (count != NULL) *count = all;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t room, void* out, size_t* size) {
    const char* text = platform->name;
    if (name == CL_PLATFORM_EXTENSIONS) text = "cl_khr_icd";
    if (name == CL_PLATFORM_VERSION) text = "OpenCL 1.2 fake";
    return answer(text, strlen(text) + 1, room, out, size);
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* out,
                           cl_uint* count) {
    cl_uint found = 0;
    for (size_t at = 0; at < sizeof devices / sizeof *devices && (type & CL_DEVICE_TYPE_GPU) != 0; ++at) {
        if (devices[at].platform != platform) continue;
        if (out != NULL && found < room) out[found] = &devices[at];
        ++found;
    }
    if (count != NULL) *count = found;
    return found > 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void* out, size_t* size) {
    const cl_uint bus_info[4] = {0, device->bus, 0, 0};
    const cl_uchar topology[24] = {[0] = 1, [21] = (cl_uchar)device->bus};
    cl_ulong number = 1;
    switch (name) {
        case CL_DEVICE_NAME:
        case CL_DRIVER_VERSION:
            return answer(device->name, strlen(device->name) + 1, room, out, size);
        case CL_DEVICE_EXTENSIONS:
            return answer(device->extensions, strlen(device->extensions) + 1, room, out, size);
        case CL_DEVICE_PCI_BUS_INFO_KHR:
            return answer(bus_info, sizeof bus_info, room, out, size);
        case 0x4037:  // CL_DEVICE_TOPOLOGY_AMD
            return device->bus == 0 ? CL_INVALID_VALUE : answer(topology, sizeof topology, room, out, size);
        case 0x4008:  // CL_DEVICE_PCI_BUS_ID_NV, and then the slot and the domain.
            number = device->bus;
            break;
        case 0x4009:
        case 0x400A:
            number = 0;
            break;
        case CL_DEVICE_TYPE:
            number = CL_DEVICE_TYPE_GPU;
            break;
        case CL_DEVICE_PLATFORM:
            return answer((const void*)&device->platform, sizeof(cl_platform_id), room, out, size);
        case CL_DEVICE_GLOBAL_MEM_SIZE:
        case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
            number = 1 << 30;
            break;
        case CL_DEVICE_VENDOR_ID:
            number = device->vendor;
            break;
        default:
            break;
    }
    return answer(&number, room < sizeof number ? room : sizeof number, room, out, size);
}

static cl_int keep_device(cl_device_id device) {
    return device != NULL ? CL_SUCCESS : CL_INVALID_DEVICE;
}

static cl_context refuse_context(const cl_context_properties* properties, cl_uint count, const cl_device_id* wanted,
                                 void (*notify)(const char*, const void*, size_t, void*), void* data, cl_int* status) {
    (void)properties, (void)count, (void)wanted, (void)notify, (void)data;
    *status = CL_DEVICE_NOT_AVAILABLE;
    return NULL;
}

static void* no_extension(cl_platform_id platform, const char* name) {
    (void)platform, (void)name;
    return NULL;
}

static const cl_icd_dispatch dispatch = {.clGetPlatformInfo = platform_info,
                                         .clGetDeviceIDs = list_devices,
                                         .clGetDeviceInfo = device_info,
                                         .clCreateContext = refuse_context,
                                         .clGetExtensionFunctionAddressForPlatform = no_extension,
                                         .clRetainDevice = keep_device,
                                         .clReleaseDevice = keep_device};

// Each process that loads the driver adds a line to the file that FAKE_DRIVER_LOG names.
__attribute__((constructor)) static void log_start(void) {
    const char* path = getenv("FAKE_DRIVER_LOG");
    FILE* log = path != NULL ? fopen(path, "a") : NULL;
    if (log == NULL) return;
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    fputs(visible != NULL && *visible == '\0' ? "hidden\n" : "shown\n", log);
    fclose(log);
}

__attribute__((visibility("default"))) void* clGetExtensionFunctionAddress(const char* name) {
    char* drivers = getenv("OCL_ICD_FILENAMES");
    if (drivers != NULL) drivers[strcspn(drivers, ":")] = '\0';  // As CUDA's loader does.
    if (strcmp(name, "clGetPlatformInfo") == 0) return __extension__(void*) platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? __extension__(void*) list_platforms : NULL;
}
