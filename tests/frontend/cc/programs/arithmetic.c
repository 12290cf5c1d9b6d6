/* What statements compute. */

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "check.h"

static inline double cumulative(double x) {
    if (x < 0) return 0.5 / sqrt(1 - x);
    return 1 - 0.5 / sqrt(1 + x);
}

static void functions(int n, double* out, const double* x) {
    for (int i = 0; i < n; ++i)  // pool
        out[i] = fma(x[i], cumulative(x[i] - 1), 3) + pow(x[i], 2) + sqrtf(x[i]) + fabs(remainder(i, x[i]));
}

static void escape_times(int n, int times[n][n]) {
    for (int y = 0; y < n; y++)  // pool
        for (int x = 0; x < n; x++) {
            float re = 0, im = 0;
            int count = 0;
            while (count < 50) {
                const float next = re * re - im * im + 3.0f * x / n - 2;
                im = 2 * re * im + 2.0f * y / n - 1;
                re = next;
                if (re * re + im * im > 4) break;
                count++;
            }
            times[y][x] = count;
        }
}

static uint32_t mix(uint32_t x) {
    x ^= x >> 15;
    return x * 0x2c1b3c6dU;
}

static void whole_numbers(long n, int8_t* small, bool* flags, uint64_t* large) {
    static const short table[8] = {3, -1, 4, -1, 5, -9, 2, -6};
    for (long i = 0; i < n; i++) {  // pool
        small[i] += (int8_t)(abs((int)i - 20) % 7 - (i - 50) / 3) * table[mix(i) & 7];
        flags[i] = small[i] & 6;
        large[i] = large[i] * 6364136223846793005ULL + (uint64_t)small[i];
    }
}

static void hashes(int n, uint64_t seed, int* out) {
    static const int table[7] = {3, 1, 4, 1, 5, 9, 2};
    for (int i = 0; i < n; i++) {  // pool
        uint64_t wide = seed + i;
        wide = wide * 1000003 + 1;
        wide = wide * 1000003 + 2;
        const uint32_t narrow = i * 1664525U + 1013904223U;
        out[i] = table[(wide << 20) % 7];
        if (wide % 7 == 0) out[i] += 10;
        if (narrow / 65536 % 2 == 1) out[i] += 100;
    }
}

static void roundings(int n, long* out, const double* x) {
    for (int i = 0; i < n; i++) {  // pool
        const double y = (x[i] - 1) * 100 / (i % 9);
        out[i] = isinf(y) ? isinf(y) : lround(y) + 3 * lrintf(y) + 7 * (long)nearbyint(y);
    }
}

static void skipping(int n, double* out, const double* x) {
    int i, j;
    double twice;
    for (i = 0; i < n; i++) {  // pool
        if (x[i] < 1) continue;
        twice = 2 * x[i];
        for (j = 0; j < 9; j++) out[i] += twice * j;
    }
}

static void clamped_blur(int n, double* out, const double* in) {
    for (int y = 0; y < n; y++)  // pool
        for (int x = 0; x < n; x++) {
            double sum = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++) {
                    int row = y + dy, column = x + dx;
                    if (row < 0) row = 0;
                    if (row >= n) row = n - 1;
                    if (column < 0)
                        column = 0;
                    else if (column >= n)
                        column = n - 1;
                    sum += in[row * n + column];
                }
            out[y * n + x] = sum / 9;
        }
}

enum rule { keep, halve, square, skip };

static int weight(unsigned char kind) {
    switch (kind) {
        case 'a':
        case 3:
            return 7;
        default:;
            const int twice = 2 * kind;
            return twice;
    }
}

static int cases(int n, double* out, const double* in) {
    int squared = 0;
    for (int i = 0; i < n; i++) {  // pool: 'squared' is worked out in parts
        switch ((enum rule)((int)(in[i] * 100) % 5)) {
            case halve:
                out[i] /= 2;
                __attribute__((fallthrough));
            case square:
                for (int pass = 0; pass < 9; pass++) {
                    if (out[i] > 2) break;
                    out[i] *= out[i];
                }
                squared++;
                break;
            case skip:
                continue;
            case keep:
                break;
        }
        out[i] += in[i] + weight(i);
    }
    return squared;
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

static int smaller(int a, int b) {
    if (a < b) return a;
    return b;
}

static int grown(int a, int b) {
    return a > b + a % 2 ? a : b + a % 2;
}

static void own_extremes(int n, const double* in) {
    int high = 0;
    for (int i = 0; i < n; i++) high = larger(1e6 * in[i], high);  // pool: 'high' is worked out in parts
    show("high", &high, sizeof high);
    for (int i = 0; i < n; i++) high = grown(high, 2e6 * in[i]);  // alone: each pass needs
    show("grown", &high, sizeof high);
    for (int i = 0; i < n; i++) high = smaller(high, 1e6 * in[smaller(i + 1, n - 1)]);  // pool: in parts
    show("low", &high, sizeof high);
}

static void set_in_every_case(int n, double* out, const double* in) {
    double value;
    for (int i = 0; i < n; i++) {  // pool
        switch ((int)(in[i] * 3)) {
            case 2:
                value = in[i];
                break;
            default:
                value = -in[i];
        }
        out[i] = value;
    }
    for (int i = 0; i < n; i++) {  // alone: each pass needs
        switch ((int)(in[i] * 3)) {
            case 2:
                if (i > 0 && in[i] > 0.8) break;
                value = in[i];
                break;
            default:
                value = -in[i];
        }
        out[i] += value;
    }
}

/* A case that sets nothing leaves the value of an earlier pass. */
static void carried(int n, double* out, const double* in) {
    double last = 0;
    for (int i = 0; i < n; i++) {  // alone: each pass needs
        switch (in[i] > 1) {
            case 1:
                last = in[i];
                /* Falls through. */
            default:
                out[i] = last;
        }
    }
}

int main(void) {
    const int n = unknown(300);
    double *a = filled(n * n), *b = filled(n * n), *c = filled(n);
    functions(n, a, b);
    show("functions", a, sizeof(double) * n);
    clamped_blur(n, a, b);
    skipping(n * n, a, b);
    show("blurred", a, sizeof(double) * n * n);
    const int squared = cases(n * n, a, b);
    show("squared", &squared, sizeof squared);
    show("cases", a, sizeof(double) * n * n);
    own_extremes(n * n, b);
    set_in_every_case(n, a, b);
    show("every_case", a, sizeof(double) * n);
    carried(n, a, b);
    show("carried", a, sizeof(double) * n);
    hashes(n * n, unknown(1 << 30), (int*)a);
    show("hashes", a, sizeof(int) * n * n);
    roundings(n, (long*)a, b);
    show("roundings", a, sizeof(long) * n);
    escape_times(n / 4, (void*)a);
    show("escape_times", a, sizeof(int) * (n / 4) * (n / 4));
    whole_numbers(n, (int8_t*)a, (bool*)b, (uint64_t*)c);
    show("small", a, n);
    show("flags", b, n);
    show("large", c, sizeof(uint64_t) * n);
    return 0;
}
