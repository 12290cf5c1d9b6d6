/* Subscripts that depend on data, or are affine only at run time. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "check.h"

static int* picks(int count, int low, int high) {
    int* all = malloc(count * sizeof *all);
    for (int i = 0; i < count; i++) all[i] = low + rand() % (high - low);  // alone: calls 'rand'
    return all;
}

static void gather(int n, double* out, const double* in, const int* at) {
    for (int i = 0; i < n; i++) out[i] = in[at[i]];  // pool
}

static void gather_in_place(int n, double* out, const double* in, const int* at) {
    for (int i = 0; i < n; i++) out[i] = in[at[i]] + 1;  // checked: overlap
}

static void sparse_steps(int steps, int n, const int* start, const int* column, const double* value, double* x,
                         double* y) {
    for (int step = 0; step < steps; step++) {  // pool: for each pass, on the host
        for (int i = 0; i < n; i++) {
            double sum = 0;
            for (int k = start[i]; k < start[i + 1]; k++) sum += value[k] * x[column[k]];
            y[i] = sum;
        }
        for (int i = 0; i < n; i++) x[i] = y[i] / 3;
    }
}

struct atom {
    double position[3];
    float charge;
    int kind;
};

static void neighbours(int n, int most, const int* count, const int* list, struct atom* atoms, const double* by_kind,
                       double* force) {
    for (int i = 0; i < n; i++)  // pool
        for (int k = 0; k < count[i]; k++) {
            const int j = list[i * most + k];
            if (j < 0) continue;
            const struct atom* other = &atoms[j];
            force[i] += (other->position[k % 3] - atoms[i].position[1]) * other->charge * by_kind[other->kind];
        }
}

static void adjacency(int n, const int* count, int** lists, double** rows, const double* in, double* out) {
    for (int i = 0; i < n; i++)  // pool
        for (int k = 0; k < count[i]; k++) out[i] += in[lists[i][k]] * rows[lists[i][0] % 4][k % 2];
}

static int clamped(int x, int low, int high) {
    if (x < low) return low;
    return x > high ? high : x;
}

static void warp(int w, int h, double* out, const double* in, const double* shift) {
    for (int y = 0; y < h; y++)  // pool
        for (int x = 0; x < w; x++) {
            const int from = clamped(x + (int)floor(9 * shift[y * w + x] - 9), 0, w - 1);
            out[y * w + x] = in[y * w + from] + in[(y + h - 1) % h * w + (x + 1) % w];
        }
}

static void clamp(int w, int h, double* out, const double* in) {
    for (int y = 0; y < h; y++)  // pool
        for (int x = 0; x < w; x++) {
            const int here = x + y * w, above = y == 0 ? here : here - w, right = x == w - 1 ? here : here + 1;
            out[here] = in[above] - in[right];
        }
}

static void periodic(int w, int h, double* out, const double* in) {
    for (int y = 0; y < h; y++)  // pool
        for (int x = 0; x < w; x++)
            out[y * w + x] +=
                in[x == 0 ? y * w + w - 1 : y * w + x - 1] * in[y == 0 ? (h - 1) * w + x : (y - 1) * w + x];
}

static void histograms(int n, const unsigned char* bytes, const double* real, int* counts, long* sums, unsigned* seen) {
    for (int i = 0; i < n; i++) {  // pool: a kernel over 1 dimension
        counts[bytes[i]]++;
        counts[bytes[i] / 2] -= 3;
        sums[(int)(real[i] * 10)] = sums[(int)(real[i] * 10)] + i;
        seen[bytes[i] >> 5] |= 1U << (bytes[i] & 31);
    }
}

static void steps(int n, int group, double* a, const double* scale) {
    int i;
    for (i = 5; i <= n - 2; i += group) a[i] += a[i + 1] * scale[i / group];  // pool
    printf("%d\n", i);
    for (int first = 0; first < n - 2 * group; first += 2 * group)  // pool: over 2 dimensions
        for (int k = first; k < first + group; k++) a[k] -= a[k + group];
}

static void heads(int count, int width, int size, int stride, double* out, const double* in) {
    for (int t = 0; t < count; t++)  // checked: a subscript leaves its row
        for (int h = 0; h < width; h++)
            for (int i = 0; i < size; i++) out[t * stride + h * size + i] += in[t * stride + h * size + i];
}

/* The bounds are found before the loop, when `at` does not yet have the values that it reads. */
static void stale(int n, int* at, double* out, const double* in) {
    for (int i = 0; i < n; i++) {  // alone: depends on values that it computes
        at[i] = at[i] / 2 + 1;
        out[i] = in[at[i]];
    }
}

/* Under a test, a negative subscript is taken for a mark that the test skips. */
static void missed(int n, const int* at, double* out, const double* in) {
    for (int i = 0; i < n; i++)  // checked: only its own loops
        if (out[i] != 0) out[i] += in[at[i]];
}

static void signs(int n, int group, const signed char* text, int* counts, double* a, const double* b) {
    for (int i = 0; i < n; i++) counts[(unsigned char)text[i]]++;  // pool
    printf("%d\n", counts[200]);
    for (int i = n - 1; i >= 0; i -= group) a[i] += b[(n - 1 - i) / group];  // pool
}

static void unsigned_test(int first, size_t end, int step, double* a) {
    for (int i = first; i < end; i += step) a[i + 1] = 0;  // checked: wraps round
}

static void holes(int n, double* out, const double* in, const int* at) {
    for (int i = 0; i < n; i++) out[i] = in[at[i]] * 2;  // checked: shorter than the loops might need
}

static void other_reductions(int n, const int* at) {
    unsigned any = 1 << 20, all = ~0U, odd = 5, product = 3;
    int has_seven = 0, has_none = 0;
    for (int i = 0; i < n; i++) {  // pool: is worked out in parts
        any |= at[i];
        all = all & (at[i] | 6);
        odd ^= at[i] * i;
        product *= at[i] | 1;
        if (at[i] == 7) has_seven = 1;
        if (at[i] < 0) has_none = 1;
    }
    printf("%u %u %u %u %d %d\n", any, all, odd, product, has_seven, has_none);
}

int main(void) {
    const int n = unknown(3000), most = unknown(6), page = 4096 / sizeof(double);
    double *a = filled(n), *b = filled(n), *wide = filled(n * most);
    int *at = picks(n, 0, n), *start = picks(n + 1, 0, most), *column = picks(n * most, 0, n);

    /* Only the second and fourth pages can be read. */
    double* fenced = mmap(NULL, 5 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(fenced + page, 4096, PROT_READ | PROT_WRITE);
    mprotect(fenced + 3 * page, 4096, PROT_READ | PROT_WRITE);
    fill(fenced + page, page);
    int* inside = picks(n, page, 2 * page);
    gather(n, a, fenced, inside);
    gather(n / 2, a, b + n / 2, picks(n, -n / 2, n / 2));
    holes(n, b, fenced, inside);
    inside[1] = 3 * page;
    holes(n / 2, b, fenced, inside);
    gather_in_place(n, a, b, at);
    gather_in_place(n, a, a, at);
    show("gather", a, sizeof(double) * n);

    for (int i = 1; i <= n; i++) start[i] += start[i - 1];  // alone: each pass needs
    sparse_steps(3, n, start, column, wide, a, b);
    show("sparse", a, sizeof(double) * n);

    struct atom* atoms = calloc(n, sizeof *atoms);
    for (int i = 0; i < n; i++) atoms[i] = (struct atom){{a[i], b[i]}, (float)wide[i], at[i] % 7};  // pool
    neighbours(n, most, picks(n, 0, most + 1), picks(n * most, -1, n), atoms, filled(7), b);
    show("neighbours", b, sizeof(double) * n);
    int *count = picks(n, 0, most), **lists = malloc(n * sizeof *lists);
    for (int i = 0; i < n; i++) lists[i] = count[i] > 0 ? picks(count[i], 0, n) : NULL;  // alone
    adjacency(n, count, lists, (double*[]){filled(2), filled(2), filled(2), filled(2)}, a, b);
    adjacency(n / 2, calloc(n, sizeof(int)), lists, (double*[]){a, a, a, a}, a, b);
    show("adjacency", b, sizeof(double) * n);
    warp(n / 50, 50, a, b, wide);
    clamp(n / 50, 50, b, a);
    periodic(50, n / 50, b, a);
    steps(n, most, b, wide);
    heads(40, 3, 10, 40, b, a);
    heads(40, 3, 10, 20, b, a);
    show("subscripts", b, sizeof(double) * n);

    int* counts = calloc(256, sizeof *counts);
    long* sums = calloc(16, sizeof *sums);
    unsigned* seen = calloc(8, sizeof *seen);
    histograms(n, (unsigned char*)a, wide, counts, sums, seen);
    show("counts", counts, 256 * sizeof *counts);
    show("sums", sums, 16 * sizeof *sums);
    show("seen", seen, 8 * sizeof *seen);
    other_reductions(n, at);
    stale(n, at, a, b);
    missed(n, at, b, a);
    missed(n / 2, picks(n, -5, 5), b, a + 5);
    signs(n, most, (signed char*)wide, counts, b, a);
    unsigned_test(0, n / 2, most, b);
    unsigned_test(-1, n, most, b);
    show("last", b, sizeof(double) * n);
    return 0;
}
