/* Ordinary C for sequential.py. Usage: sequential NAME SIZE. Prints the seconds in the computation, and a checksum. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* Each takes three arrays of n x n, and leaves its result in the first. */

static void product(int n, double* c, double* a, double* b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

static void covariance(int n, double* c, double* a, double* mean) {
    for (int j = 0; j < n; j++) {
        mean[j] = 0;
        for (int i = 0; i < n; i++) mean[j] += a[i * n + j] / n;
    }
    for (int j = 0; j < n; j++)
        for (int k = j; k < n; k++) {
            c[j * n + k] = 0;
            for (int i = 0; i < n; i++) c[j * n + k] += (a[i * n + j] - mean[j]) * (a[i * n + k] - mean[k]);
            c[k * n + j] = c[j * n + k];
        }
}

static void elimination(int n, double* a, double* b, double* unused) {
    (void)unused;
    for (int i = 0; i < n; i++) a[i * n + i] += n;
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            const double factor = a[i * n + k] / a[k * n + k];
            for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
            b[i] -= factor * b[k];
        }
}

static void paths(int n, double* d, double* unused, double* spare) {
    (void)unused, (void)spare;
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) d[i * n + j] = MIN(d[i * n + j], d[i * n + k] + d[k * n + j]);
}

static void heat(int n, double* now, double* next, double* source) {
    for (int t = 0; t < n / 4 * 2; t++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) {
                const int at = i * n + j;
                next[at] = 0.25 * (now[at - n] + now[at + n] + now[at - 1] + now[at + 1]) + 1e-3 * source[at];
            }
        double* spare = now;
        now = next;
        next = spare;
    }
}

static void relaxation(int n, double* a, double* unused, double* spare) {
    (void)unused, (void)spare;
    for (int t = 0; t < n / 16; t++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                a[i * n + j] = (a[(i - 1) * n + j] + a[i * n + j - 1] + a[i * n + j + 1] + a[(i + 1) * n + j]) / 4;
}

static void convolution(int n, double* out, double* in, double* weights) {
    const int side = MIN(n, 31);
    for (int y = 0; y <= n - side; y++)
        for (int x = 0; x <= n - side; x++) {
            double sum = 0;
            for (int dy = 0; dy < side; dy++)
                for (int dx = 0; dx < side; dx++) sum += weights[dy * side + dx] * in[(y + dy) * n + x + dx];
            out[y * n + x] = sum;
        }
}

static void gravity(int n, double* pull, double* x, double* y) {
    const int bodies = MIN(n * n, 16 * n);
    for (int i = 0; i < bodies; i++)
        for (int j = 0; j < bodies; j++) {
            const double dx = x[j] - x[i], dy = y[j] - y[i], square = dx * dx + dy * dy + 0.01;
            pull[i] += dx / (square * sqrt(square));
        }
}

static double normal_below(double x) {
    return 0.5 * erfc(-x / sqrt(2));
}

static void options(int n, double* value, double* price, double* years) {
    for (int i = 0; i < n * n; i++) {
        value[i] = 0;
        for (int strike = 1; strike <= 8; strike++) {
            const double spread = 0.3 * sqrt(years[i] + 0.1);
            const double d = (log(8 * (price[i] + 0.1) / strike) + 0.02 * years[i]) / spread + spread / 2;
            value[i] +=
                (price[i] + 0.1) * normal_below(d) - strike / 8.0 * exp(-0.02 * years[i]) * normal_below(d - spread);
        }
    }
}

static void mandelbrot(int n, double* counts, double* unused, double* spare) {
    (void)unused, (void)spare;
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            double re = 0, im = 0;
            int count = 0;
            while (count < 1000 && re * re + im * im <= 4) {
                const double next = re * re - im * im + 3.0 * x / n - 2;
                im = 2 * re * im + 2.0 * y / n - 1;
                re = next;
                count++;
            }
            counts[y * n + x] = count;
        }
}

static const struct {
    const char* name;
    void (*run)(int, double*, double*, double*);
} programs[] = {{"product", product}, {"covariance", covariance}, {"elimination", elimination}, {"paths", paths},
                {"heat", heat},       {"relaxation", relaxation}, {"convolution", convolution}, {"gravity", gravity},
                {"options", options}, {"mandelbrot", mandelbrot}};

static double now_s(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
    const int n = argc == 3 ? atoi(argv[2]) : 0;
    const size_t count = (size_t)n * n;
    double* data = n > 0 ? malloc(3 * count * sizeof *data) : NULL;
    for (size_t program = 0; data != NULL && program < sizeof programs / sizeof *programs; program++) {
        if (strcmp(argv[1], programs[program].name) != 0) continue;
        unsigned state = 1;
        for (size_t i = 0; i < 3 * count; i++) data[i] = (state = state * 1664525U + 1013904223U) / 4294967296.0;
        const double start_s = now_s();
        programs[program].run(n, data, data + count, data + 2 * count);
        const double seconds = now_s() - start_s;
        double sum = 0;
        for (size_t i = 0; i < count; i++) sum += fabs(data[i]);
        printf("%.9f %.17g\n", seconds, sum);
        return 0;
    }
    fprintf(stderr, "usage: sequential NAME SIZE\n");
    return 2;
}
