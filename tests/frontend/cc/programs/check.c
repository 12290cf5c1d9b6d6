#include "check.h"

#include <stdio.h>
#include <stdlib.h>

int unknown(int value) {
    return value;
}

void fill(void* doubles, size_t count) {
    static unsigned state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525U + 1013904223U;
        ((double*)doubles)[i] = 0.5 + state / 4294967296.0;
    }
}

double* filled(size_t count) {
    double* data = malloc(count * sizeof *data);
    fill(data, count);
    return data;
}

void show(const char* name, const void* data, size_t bytes) {
    unsigned long hash = 0;
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const unsigned char*)data)[i]) * 1099511628211UL;
    printf("%s %lx\n", name, hash);
}

void show_near(const char* name, const void* doubles, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += ((const double*)doubles)[i] * (double)(1 + i % 7);
    printf("%s %.8e\n", name, sum);
}
