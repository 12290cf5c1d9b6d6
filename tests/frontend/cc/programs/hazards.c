/* Nests that are safe only for some arguments. */

#include <stdio.h>
#include <sys/mman.h>

#include "check.h"

static void shift(int n, double* to, const double* from) {
    for (int i = 0; i < n; i++) to[i] = from[i] + 1;  // checked: overlap
}

static void rows(int n, int m, int stride, double* a) {
    for (int i = 0; i < n; i++)  // checked: a subscript leaves its row
        for (int j = 0; j < m; j++) a[i * stride + j] = a[i * stride + j] * 2 + i;
}

static void shared_rows(int n, double** a) {
    for (int i = 0; i < n; i++)  // checked: overlap
        for (int j = 0; j < n; j++) a[i][j] += i;
}

double factor = 2;

static void scale(int n, double* a) {
    for (int i = 0; i < n; i++) a[i] = a[i] * factor;  // checked: 'factor'
}

static void guarded(int n, const double* wanted, double* a) {
    for (int i = 0; i < n; i++)  // checked: shorter than the loops might need
        if (wanted[i] > 0) a[i] = i;
}

static void guarded_rows(int n, const double* wanted, double** a) {
    for (int i = 0; i < n; i++)  // checked: shorter than the loops might need
        if (wanted[i] > 0) a[i][0] = i;
}

static void masked(int n, int mask, char** a) {
    for (int i = 0; i < n; i++)  // checked: overlap
        for (int j = 0; j < n; j++) a[i][j] &= mask;
}

static void wrapping(unsigned from, int n, double* a) {
    for (int i = 2; i < n; i++) a[from + i] += i;  // checked: wraps round
}

static void capitals(int n, char* text) {
    for (int i = 0; i < n; i++)  // checked: read-only
        if (text[i] >= 'a') text[i] -= 32;
}

/* The lists' padding points far outside the table, which is then taken to end with its mapping. */
static void listed(int n, const int* lists, const unsigned char* table, double* a) {
    for (int i = 0; i < n; i++)  // checked: shorter than the loops might need
        if (a[i] > 0) a[i] += table[lists[i]];
}

static void listed_twice(int n, const int* lists, const int* table, const double* from, double* a) {
    for (int i = 0; i < n; i++)  // checked: shorter than the loops might need
        if (a[i] > 0) a[i] += from[table[lists[i]] & 7];
}

static void past_the_end_of_a_file(double* a) {
    static const int lists[] = {0, 1, 1 << 30, 2}, table[] = {3, 1, 2};
    static const double from[8] = {1, 2, 3, 4};
    FILE* file = tmpfile();
    fwrite(table, sizeof table, 1, file);
    fflush(file);
    a[2] = -1;
    for (size_t bytes = 4096; bytes <= 1 << 20; bytes *= 256) {  // alone
        const void* mapped = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
        listed(unknown(4), lists, mapped, a);
        listed_twice(unknown(4), lists, mapped, from, a);
    }
    show("listed", a, sizeof(double) * 4);
}

enum report { MEAN = 1, COUNT = 2 };

/* The cases name all of the enum's values, and yet the default runs. */
static void read_by_default(int n, double* a, enum report what) {
    int count = 0;
    for (int i = 0; i < n; i++) count += (a[i] *= 1.25) > 1;  // pool
    switch (what) {
        case MEAN:
        case COUNT:
            break;
        default:
            printf("%d\n", count);
    }
}

static void wrapping_integers(int n, double* a) {
    for (int i = 0; i < n; i++)  // checked: wraps round
        if ((i << 24) >> 24 != -50) a[i] += 1;
    const unsigned back = -1;
    for (int i = n - 1; i >= 0 && i < n; i += back) a[i] *= 0.5;  // alone: fixed step
}

int main(void) {
    const int n = unknown(2000);
    double* a = filled(2 * n);
    shift(n, a + n, a);
    shift(n, a + 1, a);
    rows(unknown(20), 30, unknown(30), a);
    rows(unknown(20), 30, unknown(7), a);
    double* table[] = {a, a + 10, a + 20, a + 11};
    shared_rows(unknown(3), table);
    shared_rows(unknown(4), table);
    read_by_default(n, a, unknown(MEAN | COUNT));
    wrapping_integers(unknown(100), a);
    wrapping_integers(n, a);
    scale(n, a);
    scale(unknown(1), &factor);
    show("a", a, sizeof(double) * 2 * n);

    double* page = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static double wanted[1 << 17] = {1, 0, 1, 1};
    mprotect(page + (1 << 16), 1 << 19, PROT_NONE);
    guarded(unknown(1 << 16), wanted, page);
    guarded(unknown(1 << 17), wanted, page);
    wrapping(unknown(5), unknown(9), page);
    wrapping(unknown(-1), unknown(9), page);
    show("page", page, 1 << 19);

    double** short_table = (double**)(page + (1 << 16)) - 4;
    for (int row = 0; row < 4; row++) short_table[row] = a + row;  // alone
    guarded_rows(unknown(4), wanted, short_table);
    guarded_rows(unknown(8), wanted, short_table);
    char* own_row[] = {(char*)a, (char*)(a + 1), (char*)own_row};
    masked(unknown(2), unknown(15), own_row);
    masked(unknown(3), unknown(-1), own_row);
    show("rows", a, sizeof(double) * 4);

    char text[] = "Lower";
    capitals(unknown(5), text);
    capitals(unknown(5), "UPPER");
    show("text", text, 5);
    past_the_end_of_a_file(a);
    return 0;
}
