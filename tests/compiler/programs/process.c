/* What a program has besides its arrays, which the drivers must not disturb. */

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

    fflush(stdout);
    if (fork() != 0) return wait(NULL) < 0;
    every_other(a);
    show("child", a, sizeof a);
    return 0;
}
