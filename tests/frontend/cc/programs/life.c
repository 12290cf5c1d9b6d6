/* Signals, threads and other processes, while a nest runs. The first argument names what to do. */

#define _GNU_SOURCE
#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

/* With so many passes, `iterate` would take hours. */
enum { COUNT = 40000, PASSES = 8000, ENDLESS_COUNT = 1 << 23, ENDLESS_PASSES = 200000 };
static double* values;

static void iterate(int n, int passes, double* out) {
    for (int i = 0; i < n; i++) {
        double x = out[2 * i] + i;
        for (int k = 0; k < passes; k++) x = x * 0.999 + 1;
        out[2 * i] = x;
    }
}

static void* briefly(void* unused) {
    iterate(COUNT, unknown(10), values);
    show("values", values, 2 * COUNT * sizeof *values);
    return unused;
}

static void* endlessly(void* unused) {
    iterate(ENDLESS_COUNT, unknown(ENDLESS_PASSES), values);
    return unused;
}

static void start_timer(void (*handler)(int), int interval_us) {
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, interval_us}, {0, 200000}}, NULL);
}

static void free_and_exit(int number) {
    free(values);
    exit(number == SIGALRM ? 0 : 1);
}

static sigjmp_buf escape;
static void jump(int number) {
    siglongjmp(escape, number);
}

static void jump_out(void) {
    if (sigsetjmp(escape, 1) == 0) start_timer(jump, 0), endlessly(NULL);
    memset(values, 0, 2 * ENDLESS_COUNT * sizeof *values);
    usleep(300000);
    show("cleared", values, 2 * ENDLESS_COUNT * sizeof *values);
    briefly(NULL);
}

static void divide(void) {
    static int numbers[COUNT];
    signal(SIGFPE, jump);
    if (sigsetjmp(escape, 1) == 0) {
        const int n = unknown(COUNT);
        for (int i = 0; i < n; i++) numbers[i] += 1000000 / (i - 7);
    }
    printf("stopped after %d\n", numbers[8] == 0 && numbers[6] != 0 ? 7 : -1);
}

static void tick(int number) {
    (void)number;
}

static void under_a_timer(void) {
    start_timer(tick, 1000);
    long total = 0;
    for (int round = 0; round < 3; round++)
        for (int i = 0; i < COUNT; i++) {
            double x = values[i] + i;
            for (int k = 0; k < PASSES; k++) x = x * 0.999 + 1;
            values[i] = x;
            total += (long)(x * 1000);
        }
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", total);
    show("values", values, COUNT * sizeof *values);
}

static void* until_cancelled(void* type) {
    pthread_setcanceltype(*(int*)type, NULL);
    if (*(int*)type == PTHREAD_CANCEL_ASYNCHRONOUS) endlessly(NULL);
    for (;; pthread_testcancel()) iterate(COUNT, unknown(100), values);
}

static void cancel(int type) {
    pthread_t thread;
    void* result;
    pthread_create(&thread, NULL, until_cancelled, &type);
    usleep(200000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("%d\n", result == PTHREAD_CANCELED);
}

static pthread_t start(void* (*work)(void*), size_t stack_bytes) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_create(&thread, &attributes, work, NULL);
    return thread;
}

static void* exit_soon(void* unused) {
    sleep(1);
    exit(unused != NULL);
}

/* The child counts in the elements between the parent's, until it is told to stop, and sees whether any count is lost.
 */
static void share_with_child(void) {
    double* shared = mmap(NULL, 16 * COUNT + 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    volatile double *own = shared + 1, *stop = shared + 2 * COUNT;
    if (fork() == 0) {
        for (double count = 0; *stop == 0; count++, usleep(1000)) {
            if ((*own)++ != count) _exit(1);
        }
        _exit(0);
    }
    iterate(COUNT, unknown(PASSES), shared);
    usleep(20000);
    *stop = 1;
    int status;
    wait(&status);
    printf("%d\n", status);
}

static void one_memory_twice(void) {
    const int file = memfd_create("twice", 0), n = unknown(COUNT);
    if (ftruncate(file, 8 * COUNT) != 0) exit(1);
    double* to = mmap(NULL, 8 * COUNT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    const double* from = mmap(NULL, 8 * COUNT, PROT_READ, MAP_SHARED, file, 0);
    for (int i = 0; i + 64 < n; i++) to[i + 64] = from[i] + 1;
    show("twice", to, 8 * COUNT);
}

static volatile sig_atomic_t children;
static void count_child(int number) {
    children += number == SIGCHLD;
}

static void in_another_arithmetic(void) {
    fesetround(FE_UPWARD);
    briefly(NULL);
    fesetround(FE_TONEAREST);
    briefly(NULL);
#ifdef __x86_64__
    const unsigned usual = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(usual | 0x2000); /* Downwards, which fegetround does not see. */
    briefly(NULL);
    __builtin_ia32_ldmxcsr(usual | 0x8000); /* Flush to zero. */
    for (int i = 0; i < COUNT; i++) values[i] *= 1e-315;
    __builtin_ia32_ldmxcsr(usual);
    briefly(NULL);
#endif
}

int main(int count, char** words) {
    const char* mode = count == 2 ? words[1] : "";
    values = calloc(2 * ENDLESS_COUNT, sizeof *values);
    if (strcmp(mode, "plain") == 0) briefly(NULL);
    if (strcmp(mode, "killed") == 0) start_timer(SIG_DFL, 0), endlessly(NULL);
    if (strcmp(mode, "handler_exits") == 0) start_timer(free_and_exit, 0), endlessly(NULL);
    if (strcmp(mode, "handler_jumps") == 0) jump_out();
    if (strcmp(mode, "handler_returns") == 0) under_a_timer();
    if (strcmp(mode, "cancelled") == 0) cancel(PTHREAD_CANCEL_DEFERRED), cancel(PTHREAD_CANCEL_ASYNCHRONOUS);
    if (strcmp(mode, "small_stack") == 0) pthread_join(start(briefly, PTHREAD_STACK_MIN), NULL);
    if (strcmp(mode, "main_ends_first") == 0) start(briefly, 1 << 20), pthread_exit(NULL);
    if (strcmp(mode, "thread_exits") == 0) start(exit_soon, 1 << 20), endlessly(NULL);
    if (strcmp(mode, "shared_gaps") == 0) share_with_child();
    if (strcmp(mode, "mapped_twice") == 0) one_memory_twice();
    if (strcmp(mode, "counts_children") == 0) signal(SIGCHLD, count_child), briefly(NULL), printf("%d\n", children);
    if (strcmp(mode, "divides") == 0) divide();
    if (strcmp(mode, "arithmetic") == 0) in_another_arithmetic();
    return 0;
}
