/* Loops under `omp for` whose parallel region is left alone. Every team has three threads, and its sums are exact. */

#include <fenv.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static double offset = 3;

static double shifted(double x) {
    return x + offset;
}

static void solver(int n, int steps, double* a, double* b, const int* at) {
    double sum = 0, scale = -1, term = -2;
    int k = -3, last = -4;
#pragma omp parallel default(none) shared(n, steps, a, b, at, sum, last) private(scale, term, k)
    {  // alone: cannot follow
        double *from = a, *to = b;
        int step = 0;
        do {
#pragma omp single
            sum = 1;
#pragma omp for reduction(+ : sum) lastprivate(last)
            for (int i = 0; i < n; i++) {  // pool
                last = at[i] % 5;
                sum += last;
            }
#pragma omp master
            printf("%g %d\n", sum, last);
            scale = 1 / sum;
#pragma omp barrier
#pragma omp for
            for (int i = 0; i < n; i++) {  // pool
                term = 0;
                for (k = 0; k < 3; k++) term += from[(i + k) % n] * scale;
                to[at[i]] = term + step;
            }
            double* spare = from;
            from = to;
            to = spare;
        } while (++step < steps);
#pragma omp for nowait
        for (int i = 0; i < n; i++) to[i] += from[i];  // pool
    }
    printf("%g %g %d %d\n", scale, term, k, __LINE__);
}

/* The threads would make different calls. */
static void own_values(int n, double* a, double* b) {
    for (int differs = 0; differs < 3; differs++) {  // alone: every thread runs a statement
#pragma omp parallel
        {  // alone: every thread runs a statement
            const int id = omp_get_thread_num();
            const double weight = differs == 1 ? id : 7;
            double* to = differs == 2 && id == 1 ? b : a;
#pragma omp for schedule(static)
            for (int i = 0; i < n; i++) to[i] += weight;  // pool
        }
    }
}

/* Whichever thread would make the call, another may round differently. */
static void own_rounding(int n, double* a) {
#pragma omp parallel
    for (int odd = 0; odd < 12; odd++) {  // alone: every thread runs a statement
        fesetround(omp_get_thread_num() == odd % 4 ? FE_UPWARD : FE_TONEAREST);
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] /= 1.01;  // pool
    }
}

/* A thread that came early would find the loop short, and not wait for the others. */
static void late_bound(int n, double* a) {
    int late = 0, awaited = 0;
#pragma omp parallel
    {  // alone: cannot follow
#pragma omp master
        late = unknown(3);
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) {  // alone: its length depends on 'late'
            if (i >= 900) continue;
            for (int k = 0; k < late; k++) a[i] += k;
        }
#pragma omp single
        awaited = unknown(3);
#pragma omp for
        for (int i = 0; i < n; i++)  // pool
            for (int k = 0; k < awaited; k++) a[i] += k;
    }
}

static int passes;

static void bound_from_caller(int n, double* a) {
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) {  // alone: its length depends on 'passes'
        if (i >= 900) continue;
        for (int k = 0; k < passes; k++) a[i] += k;
    }
}

static void bound_through_pointer(int n, double* a) {
    int late = 0;
    int* at = &late;
#pragma omp parallel
    {  // alone: cannot follow
#pragma omp master
        passes = *at = unknown(3);
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) {  // alone: its length depends on 'late'
            if (i >= 900) continue;
            for (int k = 0; k < late; k++) a[i] += k;
        }
        bound_from_caller(n, a);
    }
}

static void left_alone(int n, double* a) {
    double total = 0;
#pragma omp parallel
    {  // alone: cannot follow
        double own = 0, kept = -1, seen = 5, *to_seen = &seen, row[2] = {1, 2};
        int width = 1 + omp_get_thread_num() * 1000000, hidden = 0;
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) own += i;  // alone: 'own', whose value outlasts a pass
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] = kept = i;  // alone: 'kept', whose value outlasts a pass
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] += seen = i;  // alone: 'seen', whose value outlasts a pass
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] += hidden = 2;  // alone: 'hidden', whose value outlasts a pass
#pragma omp master
        hidden = 9;
#pragma omp for
        for (int i = 0; i < n; i++) a[i] += row[i % 2];  // alone: each thread has its own 'row'
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++)  // alone: its length depends on 'width'
            for (int k = 0; k < width % 7 + width / 500000; k++) a[i] += k;
#pragma omp for schedule(static) nowait
        for (int i = 0; i < n; i++) a[i] *= 2;  // alone: remove 'nowait'
#pragma omp critical
        total += own + kept + *to_seen + hidden;
    }
#pragma omp parallel private(offset)
    {  // alone: uses the shared 'offset'
        offset = 1;
#pragma omp for
        for (int i = 0; i < n; i++) a[i] = shifted(a[i]) * offset;  // alone: which its region does not share
    }
#pragma omp parallel
    {  // alone: cannot follow
#pragma omp single
#pragma omp task
        total++;
#pragma omp for
        for (int i = 0; i < n; i++) a[i] += 1;  // alone: also run '#pragma omp task'
    }
    printf("%.0f\n", total);
}

typedef struct {
    double parts[2];
} pair;

/* What reads these variables afterwards does not name them in an expression. */
static void unseen_reads(int n, double* a, const pair* pairs) {
    double seen[3];
#pragma omp parallel
    {  // alone: rows of a variable length
        pair own = {{0}};
        const double* parts = own.parts;
        int width = 1;
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) own = pairs[i], a[i] += own.parts[0];  // alone: 'own', whose value outlasts a pass
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) a[i] += width = 2 + i % 7;  // alone: 'width', whose value outlasts a pass
        double(*rows)[width] = (void*)a;
        seen[omp_get_thread_num()] = parts[1] + rows[1][0];
    }
    show("seen", seen, sizeof seen);
}

/* With no team round it, its passes may collide. */
static void orphans(int n, double* a, const int* at) {
#pragma omp for
    for (int i = 0; i < n; i++) a[i] = shifted(a[i]);  // pool
#pragma omp for
    for (int i = 0; i < n; i++) a[at[i]] += i;  // alone: depends on data
}

typedef struct {
    int count;
    double last;
} tally;

/* The result goes to one struct only if all threads point to that. */
static void note_last(int n, double* a, tally* to) {
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++) {  // pool
        a[i] *= 2;
        if (i == n - 1) to->last = a[i];
    }
}

/* With one thread, no comparison between threads shows that each has its own counts. */
static void own_counts(int n, const int* at) {
    long total = 0;
#pragma omp parallel num_threads(unknown(1))
    {  // alone: cannot follow
        long* counts = calloc(4, sizeof *counts);
#pragma omp for
        for (int i = 0; i < n; i++) counts[at[i] & 3]++;  // unweighed
#pragma omp critical
        total += counts[1];
        free(counts);
    }
    printf("%ld\n", total);
}

int main(void) {
    const int n = unknown(3001);
    double *a = filled(n), *b = filled(n);
    int *at = malloc(n * sizeof *at), *zeros = calloc(n, sizeof *zeros);
    omp_set_num_threads(3);
    for (int i = 0; i < n; i++) at[i] = i * 7 % n;  // pool
    solver(n, unknown(3), a, b, at);
    own_values(n, a, b);
    own_rounding(n, a);
    own_counts(n, at);
    late_bound(n, b);
    bound_through_pointer(n, b);
    show("a", a, sizeof(double) * n);
    show("b", b, sizeof(double) * n);
    left_alone(n, a);
    unseen_reads(n, a, (pair*)filled(2 * n));
    orphans(n, a, zeros);
#pragma omp parallel
    orphans(n, a, at);
    tally tallies[3] = {{0}};
#pragma omp parallel
    note_last(n, a, tallies);
#pragma omp parallel
    note_last(n, a, tallies + omp_get_thread_num());
    printf("%a %a %a\n", tallies[0].last, tallies[1].last, tallies[2].last);
    show("a", a, sizeof(double) * n);
    return 0;
}
