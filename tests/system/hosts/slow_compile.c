// Preloaded, this makes PoCL take 2.5 s longer over each kernel that it compiles for a launch.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/// PoCL gives the compiled kernel its name last. The one for any work-group size, which a build makes, is in 0-0-0.
__attribute__((visibility("default"))) int rename(const char* from, const char* to) {
    if (strstr(to, "/1-1-1") != NULL && strcmp(to + strlen(to) - 3, ".so") == 0) usleep(2500000);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
