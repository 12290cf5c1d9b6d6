/* Nests that are exact only for some data. Each is called with ordinary data, and then with data that it must report.
 */

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check.h"

enum { COUNT = 3000 };
static double a[COUNT], b[COUNT];
static int places[COUNT];

static double length(double x) {
    return sqrt(x);
}

static void roots(int n) {
    for (int i = 0; i < n; i++) a[i] += length(b[i]);  // checked: only its own loops
}

static void remainders(int n) {
    for (int i = 0; i < n; i++) a[i] = fmod(a[i] * 1000, b[i]) + ldexpf(b[i], 3);  // checked: only its own loops
}

static double grid[8][16];
static struct {
    int low[4], high[60];
} halves;

static void past_a_row(int n) {
    for (int i = 0; i < n; i++)  // checked: only its own loops
        if (((const double*)grid[1])[places[i]] > 1) a[i] += 1;
}

static void past_a_member(int n) {
    for (int i = 0; i < n; i++) {  // checked: only its own loops
        const int* all = halves.low;
        int steps = 0;
        for (int at = places[i]; at != 0; at = all[at]) steps++;
        a[i] = steps;
    }
}

static void narrowing(int n, unsigned char* out) {
    for (int i = 0; i < n; i++) out[i] += b[i] * 10;  // checked: only its own loops
}

static void greatest(int n) {
    double most = -1;
    for (int i = 0; i < n; i++)  // checked: only its own loops
        if (b[i % COUNT] * (i == 9 || i == 16385) > most) most = b[i % COUNT] * (i == 9 || i == 16385);
    printf("%g\n", most);
}

static void clamped(int n) {
    for (int i = 0; i < n; i++) a[i] = fmax(b[i], 0);  // checked: only its own loops
}

static void report(const char* name) {
    printf("errno %d\n", errno);
    show(name, a, sizeof a);
    fill(a, COUNT);
    fill(b, COUNT);
    errno = 0;
}

int main(void) {
    const int n = unknown(COUNT);
    report("start");
    roots(n);
    b[2000] = -1;
    roots(n);
    report("roots");
    remainders(n);
    b[7] = 0;
    remainders(n);
    report("remainders");

    fill(grid, 8 * 16);
    past_a_row(n);
    places[5] = 40, places[6] = -3, places[7] = 41, places[8] = 42;
    past_a_row(n);
    report("past_a_row");
    memset(places, 0, sizeof places);
    halves.low[0] = halves.low[2] = 1, halves.low[3] = 0, halves.low[1] = 3;
    places[5] = 2;
    past_a_member(n);
    halves.low[3] = 30;
    past_a_member(n);
    report("past_a_member");

    memset(a, 0, sizeof a);
    narrowing(n, (unsigned char*)a);
    b[3] = -2.5, b[4] = 30;
    narrowing(n, (unsigned char*)a);
    report("narrowing");
    greatest(unknown(20000));
    b[0] = -1, b[9] = b[16385 % COUNT] = 0;
    greatest(unknown(20000));
    clamped(n);
    b[11] = -0.0;
    clamped(n);
    report("clamped");
    return 0;
}
