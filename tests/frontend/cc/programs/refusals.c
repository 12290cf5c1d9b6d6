/* Nests that must stay as they are. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

typedef struct {
    int id;
    float weight;
} tagged;
typedef struct {
    float weight;
    int id;
} swapped;

static int calls;

static double counted(double x) {
    calls++;
    return x;
}

static int depth(int x) {
    return x > 0 ? depth(x / 2) + 1 : 0;
}

static int find(int n, double* a) {
    for (int i = 0; i < n; i++) {  // alone: may leave in the middle
        if (a[i] > 1.49) return i;
        a[i] = -a[i];
    }
    return -1;
}

/* It is never called, since some of its loops have no defined result. */
void casts(int n, int pitch, float* a, char* bytes, tagged* items, float* out) {
    for (int i = 0; i < n; i++) a[i] += *(int*)&a[i];                   // alone: uses it as two types
    for (int i = 0; i < n; i++) out[i] = a[i] + ((short*)a)[i];         // alone: differ in type
    for (int i = 0; i < n; i++) *(float*)(bytes + i * pitch) = 1;       // alone: casts
    for (int i = 0; i < n; i++) *(float*)(bytes + 4 * i + 1) = 1;       // alone: casts
    for (int i = 0; i < n; i++) items[i].id = ((swapped*)items)[i].id;  // alone: differ in type
    for (int i = 0; i < n; i++) out[i] = *(float*)&items[i].id;         // alone: casts
    for (int i = 0; i < n; i++) *(float*)((void*)a + 4 * i) = 1;        // alone: where
    for (int i = 0; i < n; i++) {                                       // alone: through a pointer to another type
        float own = 1;
        *(int*)&own = i;
        out[i] = own;
    }
    for (int i = 0; i < n; i++) {  // alone: moves a 'void*'
        void* at = a + i;
        at += 4;
        out[i] = *(float*)at;
    }
}

int main(void) {
    const int n = unknown(3000);
    double *a = filled(n), *b = filled(n), (*function)(double) = counted, sum = 0;
    int* where = calloc(n, sizeof *where);
    volatile double* port = b;
    long double* wide = calloc(n, sizeof *wide);

    for (int i = 1; i < n; i++) a[i] = a[i - 1] / 2 + b[i];     // alone: each pass needs the result of an earlier one
    for (int i = 0; i < n; i++) sum += a[i];                    // alone: --reorder-sums
    for (int i = 0; i < n; i++) sum = sum > b[i] ? sum : b[i];  // alone: --reorder-sums
    for (int i = 0; i < n; i++)                                 // alone: each pass needs
        if (b[i] > sum) sum = a[i];
    for (int i = 0; i < n; i++) where[i] = rand() % n;       // alone: calls 'rand'
    for (int i = 0; i < n; i++) a[where[i]] += b[i];         // alone: depends on data
    for (int i = 0; i < n; i++) a[i] = counted(b[i]);        // alone: each pass needs
    for (int i = 0; i < n; i++) a[i] += function(b[i]);      // alone: through a pointer
    for (int i = 0; i < n; i++) a[i] += depth(i);            // alone: recursive
    for (int i = 0; i < n; i++) port[i] = i;                 // alone: volatile
    for (int i = 0; i < n; i++) wide[i] = a[i];              // alone: long double
    for (int i = 0; i < n; i++) a[i * i % n] += i;           // alone: not affine
    for (int i = 0; i < n; i += 1000) printf("%a\n", a[i]);  // alone: calls 'printf'
    for (int i = 0; i < 8; i++) a[i] += 1;                   // alone: too small
    for (int i = 0; i < n; i++) {                            // alone: affine bounds
        if (a[i] > 2000) break;
        a[i] += 1;
    }
    for (int i = 0; i < n; i++) {  // alone: declares a static variable
        switch (where[i] % 2) {
            case 0:;
                static const double weights[2] = {1.5, 2.5};
                break;
            default:
                a[i] *= weights[1];
        }
    }
    for (int i = 1; i < n; i *= 2) a[i] = 0;  // alone: fixed step
    printf("%a %d %d\n", sum, calls, find(n, a));
    for (int i = 0; i < n; i++) a[i] = sin(a[i]);  // alone: whose last bits differ
    show("a", a, sizeof(double) * n);
    return 0;
}
