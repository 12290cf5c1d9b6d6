/* Variables that a nest's arrays may overlap: members of unions, and those whose addresses are passed on. */

#include <stdio.h>

#include "check.h"

struct layer {
    int count;
    union {
        struct {
            int stride;
            int total;
        } strided;
        int first;
        int table[4096];
    };
};

static void gather(const struct layer* layer, const double* in, double* out) {
    for (int i = 0; i < layer->count; i++) out[i] = in[layer->strided.stride * i] + layer->first;  // pool
}

static void overwrites_its_factor(struct layer* layer, int from) {
    for (int i = from; i < layer->count; i++) layer->table[i] = layer->first + i + 1;  // checked: overlap
}

static void adds_to_its_factor(struct layer* layer, const struct layer* factor, int* out) {
    for (int i = 0; i < layer->count; i++) {  // checked: overlap
        out[i] = factor->first;
        layer->strided.stride += i;
    }
}

static void swap(double** one, double** other) {
    double* spare = *one;
    *one = *other;
    *other = spare;
}

static void lent(int n, double* a, double* b) {
    swap(&a, &b);
    for (int i = 0; i < n; i++) a[i] += b[i];  // pool
}

static int* pointer_to(int* number) {
    return &*number;
}

static void kept(int n, int spread, int* out) {
    int factor = 3;
    int* const target = spread == 0 ? pointer_to(&factor) : out;
    for (int i = 0; i < n; i++)  // checked: overlap
        if (i < spread || i == 0) target[i] = factor + 1;
    printf("%d\n", factor);
}

static int* leaked;

static void increase(int* number) {
    ++*number;
}

static void leak_in_a_type(int* number) {
    char(*rows)[(leaked = number, 1)] = 0;
    (void)rows;
}

static void kept_in_types(int n, int aliases, int* out, int* spare) {
    int one = 3, other = 5;
    increase(&one);
    leak_in_a_type(&other);
    int* target = aliases ? leaked : spare;
    for (int i = 0; i < n; i++) {  // checked: overlap
        if (i < 1) target[i] = other + 1;
        out[i] = other;
    }
    show("out", out, n * sizeof *out);
    char(*rows)[(leaked = &one, 1)] = 0;
    target = aliases ? leaked : spare;
    for (int i = 0; i < n; i++) {  // checked: overlap
        if (i < 1) target[i] = one + 1;
        out[i] = one;
    }
    show("out", out, n * sizeof *out + (rows != 0));
}

/* It has so many statements that it is planned by its own outer loop. */
static void time_loop(int steps, int n, double (*u)[n], double (*v)[n]) {
    for (int t = 0; t < steps; t++) {  // pool: for each pass, on the host
        for (int i = 0; i < n; i++) u[i][0] = u[i][n - 2];
        for (int i = 0; i < n; i++) u[i][n - 1] = u[i][1];
        for (int j = 0; j < n; j++) u[0][j] = u[n - 2][j];
        for (int j = 0; j < n; j++) u[n - 1][j] = u[1][j];
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) v[i][j] = (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]) / 4;
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) u[i][j] = v[i][j];
    }
}

int main(void) {
    const int n = unknown(4096), side = unknown(64);
    double *a = filled(2 * n), *b = filled(n);
    static struct layer layer, other;
    static int numbers[4096];
    layer.count = n;
    layer.first = 2;
    gather(&layer, a, b);
    lent(n, a, b);
    time_loop(unknown(3), side, (double(*)[side])a, (double(*)[side])b);
    show("a", a, n * sizeof *a);
    show("b", b, n * sizeof *b);
    overwrites_its_factor(&layer, unknown(1));
    overwrites_its_factor(&layer, unknown(0));
    adds_to_its_factor(&layer, &other, numbers);
    adds_to_its_factor(&layer, &layer, numbers);
    show("layer", &layer, sizeof layer);
    kept(n, unknown(5), numbers);
    kept(n, unknown(0), numbers);
    show("numbers", numbers, sizeof numbers);
    kept_in_types(n, unknown(0), numbers, other.table);
    kept_in_types(n, unknown(1), numbers, other.table);
    return 0;
}
