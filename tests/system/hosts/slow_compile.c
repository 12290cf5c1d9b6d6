// Preloaded, this makes PoCL take 2.5 s longer over each kernel that it compiles for a launch. And the compile
// of a variant does not start while the file in HOLD_VARIANTS exists, in whichever process.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hold(void) {
    const char* file = getenv("HOLD_VARIANTS");
    while (file != NULL && access(file, F_OK) == 0) usleep(10000);
}

__attribute__((constructor)) static void hold_compile_process(int argc, char** argv) {
    if (argc >= 2 && strcmp(argv[1], "--compile") == 0) hold();
}

/// On a GPU, a program's first variant is held too, so that must be in the cache.
__attribute__((visibility("default"))) void* clCreateProgramWithSource(void* context, unsigned count,
                                                                       const char** texts, const size_t* lengths,
                                                                       int* status) {
    if (strstr(texts[0], "pdlb_tuned_") != NULL) hold();
    __typeof__(&clCreateProgramWithSource) create = NULL;
    *(void**)&create = dlsym(RTLD_NEXT, "clCreateProgramWithSource");
    return create(context, count, texts, lengths, status);
}

/// PoCL gives the compiled kernel its name last. The one for any work-group size, which a build makes, is in 0-0-0.
__attribute__((visibility("default"))) int rename(const char* from, const char* to) {
    if (strstr(to, "/1-1-1") != NULL && strcmp(to + strlen(to) - 3, ".so") == 0) usleep(2500000);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
