/* One nest is called again and again, while its inputs are changed in many ways. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { COUNT = 1 << 17, BYTES = COUNT * sizeof(double), MIDDLE = COUNT / 2 };
static double out[COUNT];
static int at[COUNT];

static void gather(int n, const double* in) {
    for (int i = 0; i < n; i++) out[i] = out[i] * 0.5 + in[at[i]];
}

static void twice(const char* name, const double* in) {
    for (volatile int call = 0; call < 2; call++) gather(unknown(COUNT), in);
    show(name, out, sizeof out);
}

/* Each is a new array, which a device has when this returns. */
static double* kept(int flags, int file) {
    double* in = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, flags, file, 0);
    if (file < 0) memcpy(in, filled(COUNT), BYTES);
    twice("before", in);
    return in;
}

int main(void) {
    const int own = MAP_PRIVATE | MAP_ANONYMOUS, file = memfd_create("in", 0);
    const double other = 12345;
    for (volatile int i = 0; i < COUNT; i++) at[i] = i;
    if (write(file, filled(COUNT), BYTES) != BYTES) return 1;
    double* in = filled(COUNT + 1) + 1;
    twice("first", in), twice("second", in), twice("unchanged", in);

    in[0] = other;
    twice("at an edge", in);
    in = kept(own, -1);
    in[MIDDLE] = other;
    twice("by the program", in);
    in = kept(own, -1);
    if (pread(file, in + MIDDLE, 80, 0) != 80) return 1;
    twice("by a system call", in);
    in = kept(own, -1);
    madvise(in + MIDDLE, 1 << 16, MADV_DONTNEED);
    twice("discarded", in);
    in = kept(own, -1);
    mmap(in, BYTES, PROT_READ | PROT_WRITE, own | MAP_FIXED, -1, 0);
    twice("mapped anew", in);
    in = kept(own, -1);
    double* moved = kept(own, -1);
    moved[MIDDLE] = other;
    if (mremap(moved, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, in) != in) return 1;
    twice("moved over", in);
    in = kept(MAP_PRIVATE, file);
    if (pwrite(file, &other, sizeof other, BYTES / 2) < 0) return 1;
    twice("through a file", in);
    in = kept(MAP_SHARED | MAP_ANONYMOUS, -1);
    if (fork() == 0) in[MIDDLE] = other, _exit(0);
    wait(NULL);
    twice("by a child", in);

    in = filled(2 * COUNT);
    twice("before", in);
    at[MIDDLE] = 2 * COUNT - 1;
    twice("further", in);
    return 0;
}
