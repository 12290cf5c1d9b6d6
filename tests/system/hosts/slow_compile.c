// Preloaded, this makes PoCL take 2.5 s longer over each kernel that it compiles for a launch. And the compile
// of a variant does not start while the file in HOLD_VARIANTS exists.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void hold_variants(int argc, char** argv) {
    const char* hold = getenv("HOLD_VARIANTS");
    if (hold == NULL || argc < 2 || strcmp(argv[1], "--compile") != 0) return;
    while (access(hold, F_OK) == 0) usleep(10000);
}

/// PoCL gives the compiled kernel its name last. The one for any work-group size, which a build makes, is in 0-0-0.
__attribute__((visibility("default"))) int rename(const char* from, const char* to) {
    if (strstr(to, "/1-1-1") != NULL && strcmp(to + strlen(to) - 3, ".so") == 0) usleep(2500000);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
