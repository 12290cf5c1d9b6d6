/* Functions, structs and the other things that people write inside loops. */

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

typedef struct {
    double re, im;
} pair;
typedef struct {
    int rows, columns;
    double* cells;
} matrix;

static double gain = 3;

static pair times(pair a, pair b) {
    const pair product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

static pair conjugate(pair z) {
    z.im = -z.im;
    return z;
}

static void structs(int n, pair* out, const pair* in, pair turn) {
    for (int i = 0; i < n; i++) {  // pool
        pair z = times(in[i], times(turn, in[n - 1 - i]));
        out[i] = z.re > 0 ? conjugate(z) : (pair){.im = times(z, z).re};
    }
}

static double distance(const double* p, const double* q, int count) {
    double sum = 0;
    for (; count > 0; count--, q++) {  // alone: each pass needs
        sum = sum / 2 + fabs(*p++ - *q);
    }
    return sum * gain;
}

static int nearest(const double* point, const double* centres, int count, int width, double* least) {
    int best = 0;
    *least = HUGE_VAL;
    for (int k = 0; k < count; k++) {  // alone: may leave in the middle
        const double apart = distance(point, centres + k * width, width);
        if (apart < 1) return k;
        if (apart < *least) *least = apart, best = k;
    }
    return best;
}

static void clusters(int n, int width, const double* points, const double* centres, int* members, double* out) {
    for (int i = 0; i < n; i++) {  // pool
        double least;
        members[nearest(points + i * width, centres, 5, width, &least)]++;
        out[i] = least;
    }
}

static double cell(matrix m, int row, int column) {
    if (row < 0 || row >= m.rows || column < 0 || column >= m.columns) return 0;
    return m.cells[row * m.columns + column];
}

static void smooth(const matrix* from, double* to, const double* bias) {
    for (int y = 0; y < from->rows; y++)  // pool
        for (int x = 0; x < from->columns; x++) {
            to[y * from->columns + x] = (cell(*from, y - 1, x) + cell(*from, y, x + 1)) / 2;
            if (bias != NULL) to[y * from->columns + x] += bias[x];
        }
}

static void blur(int w, int h, double* to, const double* from, const double* bias) {
    for (int y = 1; y < h - 1; y++)  // pool
        for (int x = 0; x < w; x++)
            to[y * w + x] = (from[(y - 1) * w + x] + from[(y + 1) * w + x]) / 2 + (bias ? bias[x] : 0);
}

static void time_loop(int steps, int w, int h, double* a, double* b, const double* bias) {
    for (int step = 0; step < steps; step++) {  // pool: for each pass, on the host
        blur(w, h, b, a, NULL);
        blur(w, h, a, b, bias);
        memcpy(b, a, sizeof(double) * w * h);
    }
}

/* clang-format off */
static float old_style(x, count) float x; short count; { return x * count / 3; }
/* clang-format on */

static void odds_and_ends(int n, double* a, double** result) {
    const int width = 4;
    double kept[3];
rows:
    for (int i = 0; i < n; i++) {  // pool
        static const double weights[] = {0.25, 0.5, 0.25};
        double own[width], zeros[2] = {0};
        unsigned long bits;
        memset(own, 0, sizeof own);
        memcpy(&bits, &a[i], sizeof bits);
    columns:
        for (int k = 0; k < 3; k++) kept[k] = a[i] * weights[k] + own[k] + zeros[1];
        (*result)[i] = kept[0] + kept[2] + old_style(a[i], i * 100) + (double)(bits & 255);
    }
}

static void rows(int n, int width, double** to, const double* from, pair** pairs) {
    for (int i = 0; i < n; i++) {  // pool
        memcpy(to[i], from + i * width, width * sizeof(double));
        memset(to[i] + 1, 0, 2 * sizeof(double));
        pairs[i][1] = conjugate(pairs[i][0]);
    }
}

static int stepping(int w, int h, double* to, const double* from) {
    int count = 2;
    for (int y = 0; y < h; y++)  // pool: over 2 dimensions
        for (int x = 0, back = w - 1; x < w; x++, back--) to[count++] = *from++ + back;
    return count;
}

static unsigned next(unsigned* state) {
    return *state = *state * 1664525U + 1013904223U;
}

static void seeds(int n, unsigned* states, double* out) {
    for (int i = 0; i < n; i++) out[i] = next(&states[i]) % 8 > 3 ? i : 0.5;  // pool
    show("seeds", out, sizeof(double) * n);
    for (int i = 0; i < n; i++) out[i] = next(&states[i]) - next(&states[i]) / 2;  // alone: their order matters
}

struct flagged {
    unsigned flag : 1;
    int number;
};

static int put(unsigned* where, unsigned value) {
    *where = value;
    return 0;
}

static void traps(int n, unsigned* words, double* out) {
    const struct flagged* all = (struct flagged*)words;
    for (int i = 0; i < n; i++) {  // alone: has bit-fields
        const struct flagged one = all[i];
        out[i] = one.number;
    }
    for (int i = 0; i < n; i++)  // alone: their order matters
        put(words + i, put(words + i, 1) + put(words + i, 2) + 3);
    for (int i = 0; i < n / 4; i++) memset(words + 4 * i, words[4 * i] + 1, 4 * sizeof *words);  // pool
    show("filled", words, n * sizeof *words);
    int hash = 0x7ff00000;
    for (int i = 0; i < n; i++) out[i] = (hash += 1000003U) < 0;  // alone: each pass needs
    show("hashed", out, n * sizeof *out);
}

struct options {
    int uses_grid, is_bad;
    const matrix* grid;
};

static int position;

static int next_position(void) {
    return position++;
}

/* Nothing may be followed or stored that the loops would not follow or store. */
static void untouched(int n, double* a, struct options* options) {
    for (int i = 0; i < n; i++) a[i] += options->uses_grid ? options->grid->rows : 1;  // pool
    show("followed", a, n * sizeof *a);
    for (int i = 0; i < n; i++) {  // pool
        a[i] /= 2;
        if (a[i] > 1e200) options->is_bad = 1;
    }
}

static void starts(int n, int steps, double* a, double* b) {
    for (int i = 0; i < n; i++) {  // pool
        int k = 2;
        if (a[i] > 1)
            for (; k < steps; k = k + 1) b[i] += k;
    }
    show("started", b, n * sizeof *b);
    for (; steps > 0; steps--) {  // pool
        for (int i = 0; i < n; i++) b[i] = a[i] + 1;
        double* spare = a;
        a = b;
        b = spare;
    }
    printf("%d %a\n", steps, a[0]);
    for (int i = 0; i < n; i++) {  // alone: their order matters
        position = i;
        b[i] = fdim(a[position], next_position());
    }
}

static void hidden(int n, double* out, const double* in) {
    const double gain = in[0];
    for (int i = 0; i < n; i++) out[i] = gain + distance(in + i, in, 1);  // alone: the name 'gain' means something else
}

/* No later pass may show when it stops. */
static void checked(int n, const double* a, double* out, double limit) {
    for (int i = 0; i < n; i++) {  // pool
        if (a[i] > limit) {
            show("stopped", out, sizeof(double) * n);
            exit(0);
        }
        assert(out != NULL && i < n);
        out[i] = a[i] / limit;
    }
}

int main(void) {
    const int n = unknown(3000), width = unknown(6);
    double *a = filled(2 * n), *b = filled(n * width), *c = filled(2 * n);
    structs(n, (pair*)a, (pair*)b, (pair){0.6, 0.8});
    show("structs", a, sizeof(pair) * n);

    int members[5] = {0};
    clusters(n, width, b, b + 2 * width, members, a);
    show("members", members, sizeof members);
    const matrix grid = {n / 50, 50, a};
    smooth(&grid, c, NULL);
    smooth(&grid, b, c);
    blur(50, n / 50, c, b, NULL);
    time_loop(3, 50, n / 50, b, a, c);
    odds_and_ends(n, a, &c);
    printf("%d\n", stepping(50, n / 50, a, c));
    show("grids", a, sizeof(double) * n);

    double* table[100];
    pair* pairs[100];
    for (int i = 0; i < 100; i++) table[i] = filled(width), pairs[i] = (pair*)filled(4);  // alone
    rows(unknown(100), width, table, a, pairs);
    show("rows", table[99], sizeof(double) * width);
    show("pairs", pairs[7], 2 * sizeof(pair));

    seeds(n, (unsigned*)b, c);
    traps(n, (unsigned*)b, c);
    static const matrix seven = {7};
    static const struct options unset = {0, 0, (const matrix*)8}, set = {0, 0, &seven};
    untouched(n, c, (struct options*)&unset);
    untouched(n, c, (struct options*)&set);
    starts(n, unknown(5), a, c);
    hidden(n, c, a);
    checked(n, c, a, HUGE_VAL);
    c[n / 2] = HUGE_VAL;
    checked(n, c, a, 1e300);
    return 1;
}
