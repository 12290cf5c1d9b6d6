// Preloaded, this stands in for NVML with one GPU in the compute mode that COMPUTE_MODE gives. A process that has asked
// for it makes the file `exited` at its exit, after the seconds in EXIT_SECONDS.

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static int has_asked;

static int number_in(const char* variable) {
    const char* text = getenv(variable);
    return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

EXPORTED int nvmlInit_v2(void) {
    return 0;
}

EXPORTED int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = 1;
    return 0;
}

EXPORTED int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
    *device = &has_asked;
    return (int)index;
}

EXPORTED int nvmlDeviceGetComputeMode(void* device, int* mode) {
    *(int*)device = 1;
    *mode = number_in("COMPUTE_MODE");
    return 0;
}

EXPORTED void _exit(int status) {  // NOLINT(bugprone-reserved-identifier)
    if (has_asked) {
        prctl(PR_SET_PDEATHSIG, 0);  // No signal cuts a real exit short.
        sleep((unsigned)number_in("EXIT_SECONDS"));
        close(creat("exited", 0600));
    }
    for (;;) syscall(SYS_exit_group, status);
}
