/* Pointers that are cast, or that a branch picks, and the searches that give subscripts. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

typedef struct {
    double re, im;
} number;

static void add_to(void* to, const void* from) {
    *(double*)to += *(const double*)from;
}

static int bits_of(float x) {
    return *(int*)&x;
}

static void casts(int n, void* any, double* a, double* b) {
    number* z = (number*)filled(2 * n);
    unsigned char* bytes = calloc(n, 8);
    int *words = calloc(n, sizeof *words), *more = calloc(n, sizeof *more);
    float* singles = calloc(n, sizeof *singles);
    for (int i = 0; i < n; i++) ((double*)any)[i] = a[i] * 2;  // pool
    show("any", any, sizeof(double) * n);
    for (int i = 0; i < 2 * n; i++) ((double*)z)[i] *= i;  // pool
    show("z", z, sizeof *z * n);
    for (int i = 0; i < n / 2; i++) ((number*)b)[i].im += ((double*)(z + i))[1];  // pool
    show("b", b, sizeof *b * n);
    for (int i = 0; i < n; i++) add_to(a + i, &z[i].re);  // pool
    show("a", a, sizeof *a * n);
    for (int i = 0; i < n; i++) *(int*)(bytes + 8 * i + 4) = ((unsigned char*)&a[i])[6] - 300;  // pool
    show("bytes", bytes, 8 * n);
    for (int i = 0; i < n; i++) singles[i] = a[i];  // pool
    show("singles", singles, sizeof *singles * n);
    for (int i = 0; i < n; i++) words[i] = (*(unsigned*)(void*)&singles[i] >> 3) * (singles[i] > 2) - 9;  // pool
    show("words", words, sizeof *words * n);
    for (int i = 0; i < n; i++) words[i] = -words[i], ((unsigned*)words)[i] >>= 1;  // pool
    show("words", words, sizeof *words * n);
    for (int i = 0; i < n; i++) more[i] = bits_of(singles[i] + 1);  // pool
    show("more", more, sizeof *more * n);
    for (int shift = 0; shift < 2; shift++) {  // alone: differ in type
        const void* from = shift ? (void*)(words + 1) : (void*)more;
        for (int i = 0; i < n - 1; i++) words[i] += ((const unsigned char*)from)[4 * i];  // checked: overlap
        show("words", words, sizeof *words * n);
    }
}

static void picks(int n, int steps, double* a, double* b, double* c) {
    number* z = (number*)filled(2 * n + 4);
    for (int step = 0; step < steps; step++) {  // pool: for each pass, on the host
        const double* from = step % 2 ? b : a;
        double* to = step % 2 ? a : b;
        for (int i = 1; i < n - 1; i++) to[i] = (from[i - 1] + from[i + 1]) / 2;
    }
    show("a", a, sizeof *a * n);
    for (int i = 0; i < n; i++) {  // pool
        const double* from = a + i;
        if (i >= steps) from = b + i - steps;
        c[i] = *from + (i % 3 ? a : b)[i];
    }
    show("c", c, sizeof *c * n);
    for (int i = 0; i < n - 2; i++) {  // pool
        const number *low, *high = b[i] > 1 ? &z[i] : z + n;
        if (a[i] > 1.1) {
            low = z + i + 2;
        } else if (a[i] > 0.9) {
            low = &z[(int)(b[i] * 7) & 7];
            high++;
        } else {
            low = high;
        }
        c[i] = low->re - high[1].im;
    }
    show("c", c, sizeof *c * n);
    double sum = 0;
    for (int i = 0; i < n; i++) {  // pool
        const double* from = i < n / 2 ? a : b;
        double term = 0;
        for (int k = 0; k < 64; k++) term += k * from[i];
        c[i] = term;
        sum += term;
    }
    printf("%a\n", sum);
    for (int step = 0; step < steps; step++) {  // alone
        const double* from = step < 2 ? c : c + 1;
        const double edge = *(step < 3 ? from : a);
        for (int i = 1; i < n - 1; i++) b[i] = (a[i - 1] + a[i + 1]) / 2;  // pool
        double* spare = a;
        a = b;
        b = spare;
        a[0] = edge;
    }
    show("a", a, sizeof *a * n);
    for (int i = 0; i < n; i++) c[i] += *(c[i] > 0 ? a + i : b + i);  // alone: the data decides which array
    for (int i = 0; i < n; i++) {                                     // alone: moves the pointer 'to'
        double* to = a;
        if (c[i] > 1) to = b;
        to[i] = 1;
    }
    for (int i = 0; i < n - 1; i++) *(a[i] > 1 ? c + i : c + i + 1) += i;  // alone: depends on data
    show("a", a, sizeof *a * n);
    show("c", c, sizeof *c * n);
}

static int first_above(const double* table, int count, double x) {
    int low = 0, high = count;
    while (low < high) {  // alone: not a 'for' loop
        const int middle = low + (high - low) / 2;
        if (table[middle] <= x) low = middle + 1;
        if (table[middle] > x) high = middle;
    }
    return low;
}

static void searches(int n, const double* a, double* out) {
    double* table = filled(101);
    int *counts = calloc(n, sizeof *counts), *lists = malloc(4 * n * sizeof *lists);
    memset(lists, 0x7f, 4 * n * sizeof *lists);
    for (int i = 1; i < 101; i++) table[i] = table[i - 1] + 0.01;                      // alone: too small
    for (int i = 0; i < n; i++) out[i] = table[first_above(table, 100, a[i])] - a[i];  // pool
    show("out", out, sizeof *out * n);
    for (int i = 0; i < n; i++) lists[4 * i] = rand() % 101, counts[i] = i % 2;  // alone: calls 'rand'
    /* The lists' padding points far outside the table. */
    for (int i = 0; i < n; i++)  // pool
        for (int k = 0; k < counts[i]; k++) out[i] += table[lists[4 * i + k]];
    show("out", out, sizeof *out * n);
}

int main(void) {
    const int n = unknown(3001);
    casts(n, filled(n), filled(n), filled(n));
    picks(n, unknown(5), filled(n), filled(n), filled(n));
    searches(n, filled(n), filled(n));
    return 0;
}
