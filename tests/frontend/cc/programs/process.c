/* What a program has besides its arrays, which the drivers must not disturb. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { COUNT = 4000 };
static double a[2 * COUNT];

static void* every_other(void* first) {
    double* own = first;
    for (int i = 0; i < COUNT; i++) own[2 * i] = own[2 * i] * 3 + 1;  // pool
    return NULL;
}

/* Stands before the driver's, and does what some drivers' compilers do. */
int clBuildProgram(void* program, unsigned count, void* devices, const char* options, void* notify, void* data) {
    srand(1);
    __typeof__(&clBuildProgram) real = dlsym(RTLD_NEXT, "clBuildProgram");
    return real(program, count, devices, options, notify, data);
}

static void on_signal(int number) {
    (void)number;
}

static int has_own_handler(int number) {
    return signal(number, on_signal) == on_signal;
}

int main(void) {
    fill(a, 2 * COUNT);
    srand(7);
    has_own_handler(SIGINT), has_own_handler(SIGUSR1), has_own_handler(SIGSEGV), has_own_handler(SIGFPE);
    errno = EDOM;
    every_other(a);
    printf("%d %d\n", errno, rand());
    printf("%d%d%d%d\n", has_own_handler(SIGINT), has_own_handler(SIGUSR1), has_own_handler(SIGSEGV),
           has_own_handler(SIGFPE));

    pthread_t other;
    pthread_create(&other, NULL, every_other, a + 1);
    every_other(a);
    pthread_join(other, NULL);
    show("threads", a, sizeof a);
    printf("%d\n", rand());

    fflush(stdout);
    if (fork() != 0) return wait(NULL) < 0;
    every_other(a);
    show("child", a, sizeof a);
    return 0;
}
