/* Stands in for NVML: one GPU, which takes 2.5 J between any two readings. */

#include <string.h>

static int is_open;
static unsigned long long counter = 1000000;

int nvmlInit_v2(void) {
    is_open = 1;
    return 0;
}

int nvmlShutdown(void) {
    is_open = 0;
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
    *device = &counter;
    return !is_open || strcmp(address, "0000:3b:00.0") != 0;
}

int nvmlDeviceGetTotalEnergyConsumption(void* device, unsigned long long* millijoules) {
    *millijoules = *(unsigned long long*)device += 2500;
    return 0;
}
