/* Loops under OpenMP's directives. Its sums are exact, so that their order does not show. */

#include <fenv.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static void scatter(int n, double* out, const double* in, const int* at) {
    int i = -7, best = -3;
    double spare[2];
#pragma omp parallel for private(best, spare) schedule(dynamic)
    for (i = 0; i < n; i++) {  // pool
        if (in[i] > 1) best = 1;
        if (in[i] <= 1) best = 0;
        spare[best] = in[i];
        out[at[i]] = spare[best] + best;
    }
    printf("%d %d\n", i, best);
}

static void reductions(int w, int h, const int* at) {
    double sum = 0.5;
    int x = -1, y = -2, most = 0, last = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum) reduction(max : most) lastprivate(last)
    for (y = 0; y < h; y++)  // pool: is worked out in parts
        for (x = 0; x < w; x++) {
            sum += at[y * w + x];
            if (at[y * w + x] > most) most = at[y * w + x];
            last = x * y;
        }
    printf("%a %d %d %d %d\n", sum, most, last, x, y);
}

static void time_loop(int steps, int w, int h, double* a, double* b) {
    for (int step = 0; step < steps; step++) {  // pool: for each pass, on the host
#pragma omp parallel
        {
            const int count = w * h;
#pragma omp for
            for (int at = 0; at < w * h; at++) b[at / w * w + at % w] = a[(at + w) % count];
#pragma omp for nowait
            for (int at = 0; at < w * h; at++) a[at] = (a[at] + b[at]) / 2;
        }
    }
}

static void time_loop_of_team(int steps, int n, double* a, double* b) {
    int step = -1, i = -2;
#pragma omp parallel private(step)
    for (step = 0; step < steps; step++) {  // pool: for each pass, on the host
        const double weight = 1.0 / (step + 2);
#pragma omp for
        for (i = 1; i < n - 1; i++) b[i] = (a[i - 1] + a[i + 1]) * weight;
#pragma omp for
        for (i = 1; i < n - 1; i++) a[i] += b[i];
    }
    printf("%d %d\n", step, i);
#pragma omp parallel num_threads(1)
    for (step = 0; step < steps; step++) {  // alone: every thread runs a statement
#pragma omp for
        for (i = 0; i < n; i++) a[i] += step;  // pool
    }
    printf("%d\n", step);
}

/* Its passes are free of each other, and within one the elements wait only for the pivot. */
static void shortest_paths(int n, double* d) {
    for (int k = 0; k < n; k++) {  // pool: over 2 dimensions
#pragma omp parallel for
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                if (d[i * n + k] + d[k * n + j] < d[i * n + j]) d[i * n + j] = d[i * n + k] + d[k * n + j];
    }
}

static void left_alone(int n, double* a, const int* at) {
    int counts[4] = {0}, sum = 1;
#pragma omp parallel for
    for (int i = 0; i < n; i++) {  // alone: cannot follow '#pragma omp atomic'
#pragma omp atomic
        counts[at[i] % 4]++;
    }
#pragma omp parallel for
    for (int i = 0; i < n; i++) a[i] += omp_get_thread_num() < 0;  // alone: calls 'omp_get_thread_num'
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) a[i] += sum++ < 0;  // alone: more with 'sum' than its 'reduction' clause says
    printf("%d %d\n", counts[1], sum);
}

static void truth_values(int n, const int* at, int limit, int first) {
    int none = first, all = first, any = first;
#pragma omp parallel for reduction(&& : none, all) reduction(|| : any)
    for (int i = 0; i < n; i++) {  // checked: only its own loops handle
        if (at[i] > limit) none = 0;
        all = all && at[i] <= limit;
        if (i % 2) any = at[i] > limit || any;
    }
    printf("%d %d %d\n", none, all, any);
#pragma omp simd reduction(|| : first)
    for (int i = 0; i < n; i++)  // alone: cannot follow
        if (at[i] > limit) first = 1;
    printf("%d\n", first);
}

/* What the tree of the plain loops does not show. */
static void clauses(int n, double* a, const int* at) {
    int i = -5, sum = 0, counts[2] = {0};
    for (int k = 0; k < n; k++) sum += at[k];  // pool
    show("before", a, sizeof(double) * n);
#pragma omp parallel private(sum)
    sum = 1;
#pragma omp parallel for simd
    for (i = 0; i < n; i++) a[i] *= 2;  // pool
    printf("%d %d\n", sum, i);
#pragma omp parallel for if (n < 0)
    for (int k = 0; k < n; k++) a[at[k] % 2] += k;  // alone: depends on data
#pragma omp parallel for num_threads(unknown(2))
    for (int k = 0; k < n; k++) a[k] += counts[0];  // alone: cannot follow OpenMP's 'num_threads'
}

static void orphan(int n, double* a) {
#pragma omp for
    for (int i = 0; i < n; i++) a[i] += 1;  // pool
}

/* The team's other threads keep their own rounding mode from one region to the next. */
static void rounding_of_others(int n, double* a) {
    omp_set_num_threads(3);
    for (int is_upward = 1; is_upward >= 0; is_upward--) {  // alone: every thread runs a statement
#pragma omp parallel
        fesetround(is_upward && omp_get_thread_num() > 0 ? FE_UPWARD : FE_TONEAREST);
#pragma omp parallel for schedule(static)
        for (int i = 0; i < n; i++) a[i] /= 1.01;  // pool
    }
}

static _Thread_local int own_number;

/* OpenMP keeps its threads only while each team has as many as the last. */
static void threads_last(int n, double* a) {
    const int threads = omp_get_max_threads() + 2;
    int total = 0;
#pragma omp parallel num_threads(threads)
    own_number = 1;
#pragma omp parallel for num_threads(threads)
    for (int i = 0; i < n; i++) a[i] += 1;  // pool
    show("a", a, sizeof(double) * n);
#pragma omp parallel for if (n < 0)
    for (int i = 0; i < n; i++) a[i] += 1;  // pool
#pragma omp parallel num_threads(threads) reduction(+ : total)
    total += own_number;
    printf("%d\n", threads - total);
    for (int size = 2; size < 4; size++) {  // alone: 'num_threads(size)' cannot be worked out
#pragma omp parallel for num_threads(size)
        for (int i = 0; i < n; i++) a[i] *= 0.5;  // pool
    }
}

/* The results show which thread made which pass. */
static void own_values(int n, double* a, const double* b) {
#pragma omp parallel num_threads(3)
    {  // alone: its own 'state', whose value outlasts a pass
        unsigned state[2] = {1, 2};
#pragma omp for schedule(static)
        for (int i = 0; i < n / 50; i++) {  // alone: its own 'state'
            state[i % 2] = state[i % 2] * 1664525u + 1013904223u;
            for (int j = 0; j < 50; j++) a[i * 50 + j] += state[0] >> 24;
        }
    }
#pragma omp parallel num_threads(3)
    {  // alone: its own 'part', whose value outlasts a pass
        int part = 0;
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) part += b[i] > 1;  // alone: its own 'part'
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] += part;  // unweighed
    }
#pragma omp parallel num_threads(3)
    {  // alone: its own 'next', whose value outlasts a pass
        const double* next = b;
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] += *next++;  // alone: its own 'next'
    }
    double before;
#pragma omp parallel for private(before) schedule(static, 8)
    for (int i = 0; i < n; i++) {  // alone: its own 'before', whose value outlasts a pass
        if (i % 8 == 0) before = 0;
        a[i] += before;
        before = b[i];
    }
#pragma omp parallel for private(before) schedule(static, 8)
    for (int i = 0; i < n; i++) {  // pool
        before = b[i];
        a[i] += before * before;
    }
#pragma omp parallel for private(before) num_threads(2) schedule(static)
    for (int i = 0; i < 3000; i++) {  // alone: its own 'before', whose value outlasts a pass
        if (i % 1500 == 0) before = 0;
        before += b[i];
        a[i] = before;
    }
#pragma omp parallel for lastprivate(before) num_threads(2) schedule(static, 1)
    for (int i = 0; i < n; i++) {  // alone: its own 'before', whose value outlasts a pass
        if (i < 2) before = 0;
        a[i] += before += b[i];
    }
    double pair[2];
#pragma omp parallel for private(pair) schedule(dynamic, 16)
    for (int i = 0; i < n; i++) {  // pool
        for (int k = 0; k < 2; k++) pair[k] = b[i] + k;
        a[i] += pair[0] * pair[1];
    }
}

static void blocks(int n, double* a, const int* at) {
    const int one = unknown(1);
#pragma omp parallel for num_threads(one)
    for (int k = 0; k < n; k++) a[at[k] % 2] += k;  // unweighed
#pragma omp parallel if (n < 0)
    {  // alone: depends on data
#pragma omp for
        for (int k = 0; k < n; k++) a[at[k] % 2] += k;  // alone: depends on data
    }
    for (int step = 0; step < 2; step++)  // pool
#pragma omp parallel default(none) shared(n, a)
    {
#pragma omp for
        for (int i = 0; i < n; i++) a[i] *= 0.75;
    }
    if (n > 0)
#pragma omp parallel default(none) shared(n, a)
    {  // pool
#pragma omp for
        for (int i = 0; i < n; i++) a[i] += 1;
    }
}

int main(void) {
    const int n = unknown(3001);
    omp_set_num_threads(2);
    double *a = filled(n), *b = filled(n);
    int* at = malloc(n * sizeof *at);
    for (int i = 0; i < n; i++) at[i] = i * 7 % n;  // pool
    scatter(n, a, b, at);
    reductions(n / 50, 50, at);
    for (int kind = 0; kind < 6; kind++)  // alone: cannot follow
        truth_values(kind < 4 ? n : kind - 4, at, unknown(kind % 2 * n), kind / 2 * 5);
    time_loop(3, n / 50, 50, a, b);
    time_loop_of_team(unknown(3), n, a, b);
    shortest_paths(n / 60, a);
    left_alone(n, a, at);
    clauses(n, a, at);
#pragma omp parallel
    orphan(n, a);
    rounding_of_others(n, a);
    threads_last(n, a);
    own_values(n, a, b);
    blocks(n, a, at);
    show("a", a, sizeof(double) * n);
    return 0;
}
