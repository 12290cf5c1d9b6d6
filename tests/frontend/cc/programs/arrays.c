/* The ways in which people hold arrays. */

#include <stdlib.h>

#include "check.h"

#define AT(a, i, j) (a)[(i)*width + (j)]
enum { SIDE = 45 };
typedef double real;
typedef real square[SIDE][SIDE];

static square first, second;

static void fixed(square out, square in) {
    int i, j;
    for (i = 0; i < SIDE; i++)  // pool
        for (j = 0; j < SIDE; j++) out[i][j] = in[j][i] + i;
}

static void variable_length(int n, int m, double c[n][m], double a[n][n], double b[n][m]) {
    for (int i = 0; i < n; i++)  // pool
        for (int j = 0; j < m; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
}

static void flat(size_t height, size_t width, real* out, const real* in) {
    for (size_t y = 1; y + 1 < height; y++)  // pool
        for (size_t x = 1; x + 1 < width; x++)
            AT(out, y, x) = AT(in, y - 1, x) + in[y * width + x + width] - AT(in, 9, width - 1 - x);
}

static void volume(int nx, int ny, int nz, double* v) {
    for (int i = 0; i < nx; i++)  // pool
        for (int j = 0; j < ny; j++)
            for (int k = 1; k < nz; k++) v[(i * ny + j) * nz + k] += v[i * ny * nz + j * nz + k - 1];
}

static void row_pointers(int n, double** rows, const double* v) {
    for (int i = 0; i < n; i++) {  // pool
        double* row = rows[i];
        for (int j = 0; j <= i; j++) row[j] *= v[j];
    }
}

struct body {
    double position[3], mass;
};
struct grid {
    int count;
    struct body* bodies;
};

static void structures(const struct grid* grid, double* pull) {
    for (int i = 0; i < grid->count; i++)  // pool
        for (int j = 0; j < grid->count; j++) {
            double apart[3];
            for (int d = 0; d < 3; d++) apart[d] = grid->bodies[j].position[d] - grid->bodies[i].position[d];
            if (i == j) continue;
            pull[i] += grid->bodies[j].mass / (apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2]);
        }
}

static void pixels(int width, int height, unsigned char* rgb, const unsigned char curve[256]) {
    static const int weights[3] = {77, 150, 29};
    for (int y = 0; y < height; y++)  // pool
        for (int x = 0; x < width; x++)
            for (int c = 0; c < 3; c++)
                rgb[(y * width + x) * 3 + c] =
                    (unsigned char)((rgb[(y * width + x) * 3 + c] * weights[c] + curve[x]) >> 7);
}

int main(void) {
    const int n = unknown(37), m = unknown(53);
    double *a = filled(n * m * 4), *b = filled(n * m), *c = filled(n * m);
    fill(first, SIDE * SIDE);
    fixed(second, first);
    show("fixed", second, sizeof second);
    variable_length(n, m, (void*)c, (void*)a, (void*)b);
    show("variable_length", c, sizeof(double) * n * m);
    flat(n, m, c, a);
    show("flat", c, sizeof(double) * n * m);
    volume(4, n, m, a);
    show("volume", a, sizeof(double) * n * m * 4);

    double** rows = malloc(n * sizeof *rows);
    for (int i = 0; i < n; i++) rows[i] = filled(i + 1);  // alone: the type 'double *'
    row_pointers(n, rows, b);
    for (int i = 0; i < n; i++) show("row", rows[i], sizeof(double) * (i + 1));  // alone: calls 'show'

    const struct grid grid = {m, (struct body*)a};
    structures(&grid, c);
    show("structures", c, sizeof(double) * m);
    pixels(m, n, (unsigned char*)a, (unsigned char*)b);
    show("pixels", a, 3 * n * m);
    return 0;
}
