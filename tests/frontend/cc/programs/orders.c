/* Nests whose dependences decide the plan. */

#include <math.h>
#include <stdio.h>

#include "check.h"

static void heat(int steps, int n, double a[n][n], double b[n][n]) {
    for (int t = 0; t < steps; t++) {  // pool: for each pass, on the host
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) a[i][j] = b[i][j];
    }
}

static double least(double a, double b) {
    return a < b ? a : b;
}

static void cheapest_path(int n, double cost[n][n]) {
    for (int i = 1; i < n; i++)  // pool: for each wavefront
        for (int j = 1; j < n; j++) cost[i][j] += least(cost[i - 1][j], cost[i][j - 1]);
}

static void eliminate(int n, double a[n][n]) {
    for (int k = 0; k < n; k++)  // pool: for each pass, on the host
        for (int i = k + 1; i < n; i++) {
            const double factor = a[i][k] / (a[k][k] + n);
            for (int j = k; j < n; j++) a[i][j] -= factor * a[k][j];
        }
}

static void downwards(int n, double a[n][n]) {
    for (int i = n - 2; i >= 0; i -= 2)  // pool
        for (unsigned j = n; j-- > 0;) a[i][j] = a[i + 1][j] - a[i][j] * (i + 2 < n ? a[i + 2][j] : 1) / 4;
}

static void shortest_paths(int n, double d[n][n]) {
    for (int k = 0; k < n; k++)  // pool
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                if (d[i][k] + d[k][j] - 1 < d[i][j]) d[i][j] = d[i][k] + d[k][j] - 1;
}

static void last_values(int n, double* a) {
    int i, count = 3;
    double square = -1;
    for (i = 0; i < n; i++) {  // pool: 'count' is worked out in parts
        square = a[i] * a[i];
        if (square > 1) count++;
        a[i] = square;
    }
    printf("%d %d %a\n", i, count, square);
}

static double* swapping(int steps, int n, double* now, double* next) {
    for (int t = 1; t <= steps; t++) {  // pool: for each pass, on the host
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) next[i * n + j] = (now[i * n + j - 1] + now[(i + 1) * n + j]) / 2;
        double* spare = now;
        now = next;
        next = spare;
        now[n + 1] += t;
    }
    return now;
}

static void extremes(int n, const double* a) {
    double high = 0, low = 9, far = NAN;
    for (int i = 0; i < n; i++) {  // pool: 'high', 'low', 'far' is worked out in parts
        if (a[i] > high) high = a[i];
        low = a[i] < low ? a[i] : low;
        far = fmax(far, fabs(a[i] - 1));
    }
    printf("%a %a %a\n", high, low, far);
}

/* Each element's statements come in different passes of i, and not all for the same elements. */
static void staggered(int n, int m, double a[][41], double* v) {
    for (int i = 0; i < m - 1; i++)  // pool
        for (int j = n; j >= i; j--) {
            if (i % 3 == 1)
                v[i] = a[i][2 * i] + j;
            else
                a[i][j + 1] = 5;
            for (int k = 0; k < m; k++) a[k][i + 2] += k + 1;
        }
}

static void chosen_steps(int steps, int n, double a[n][n], double b[n][n]) {
    for (int t = 0; t < steps; t++) {  // alone: does better alone
        switch (t % 3) {
            case 1:
                for (int i = 1; i < n; i++) b[0][i] = a[0][i - 1] / 2;  // pool
        }
        for (int i = 0; i < n; i++) a[0][i] += b[0][i];  // pool
    }
    for (int t = 0; t < steps; t++)  // alone: each pass needs
        if (a[0][t] > 0)
            for (int i = 0; i < n; i++) a[0][i] += b[1][i];  // pool
    for (int row = 0; row < 3; row++)                        // alone: each pass needs
        if (b[row][0] > 0)
            for (int i = 0; i < n; i++) a[row][i] *= 3;  // pool
}

/* Only the additions keep their order, and only the last step's are made. */
static void residuals(int n, int steps, double* a, double* b) {
    float residual = -1;
    double change = 0.5;
    for (int step = 0; step < steps; step++) {  // pool: for each pass, on the host
        residual = 0;
        for (int i = 1; i < n - 1; i++) {
            const double mean = (a[i - 1] + a[i + 1]) / 2.1;
            residual += (mean - a[i]) / (mean + 1);
            b[i] = mean;
        }
        for (int i = 1; i < n - 1; i++) a[i] = b[i];
    }
    show("a", a, sizeof *a * n);
    for (int i = 0; i < n; i++) {  // pool: a kernel of one work-item
        change = change - a[i] / b[i] / 3;
        a[i] = a[i] / (b[i] + 2);
    }
    printf("%a %a\n", residual, change);
    show("a", a, sizeof *a * n);
}

/* Its rows have gaps, which no work-item is spent on. */
static void pivots(int n, double* d) {
    for (int k = 0; k < n; k++)  // pool: for each pass, on the host
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j += 3) d[i * n + j] += d[i * n + k] > d[k * n + j] ? 0.01 : -0.02;
    show("d", d, sizeof *d * n * n);
}

int main(void) {
    const int n = unknown(41);
    const size_t bytes = sizeof(double) * n * n;
    double(*a)[n] = (void*)filled(n * n), (*b)[n] = (void*)filled(n * n);
    heat(unknown(3), n, a, b);
    heat(unknown(0), n, a, b);
    show("heat", a, bytes);
    chosen_steps(unknown(3), n, a, b);
    show("chosen_steps", a, bytes);
    cheapest_path(n, a);
    show("cheapest_path", a, bytes);
    eliminate(n, b);
    show("eliminate", b, bytes);
    downwards(n, a);
    show("downwards", a, bytes);
    staggered(unknown(20), unknown(9), a, b[0]);
    show("staggered", a, bytes);
    fill(a, n * n);
    shortest_paths(n, a);
    show("shortest_paths", a, bytes);
    show("even", swapping(unknown(4), n, a[0], b[0]), bytes);
    show("odd", swapping(unknown(3), n, a[0], b[0]), bytes);
    double* many = filled(40000);
    many[39990] = NAN;
    extremes(unknown(40000), many);
    last_values(unknown(40000), many);
    last_values(unknown(0), many);
    show("last_values", many, sizeof(double) * 40000);
    residuals(unknown(2000), unknown(3), filled(2000), filled(2000));
    pivots(unknown(50), filled(2500));
    return 0;
}
