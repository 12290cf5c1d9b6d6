"""Seeded random loops as people write them, compared with the plain compiler. PDLB_TEST_SEEDS=FIRST:END tries others.

Each loop runs on separate arrays, on arrays that overlap, and with indices that collide.
"""

import os
import random
import unittest

from compiling import CompilerTest

SEEDS = range(*map(int, os.environ.get("PDLB_TEST_SEEDS", "0:2").split(":")))
LOOPS_IN_PROGRAM = 8

# n is at most 40, m at most 6, g from 1 to 5, and each index below 40. Every array has 512 elements, and 64 to spare.
PRELUDE = """#include <stdio.h>
#include <string.h>
#include "check.h"
typedef struct { unsigned x; unsigned long y; unsigned char z[3]; } mixed;
typedef struct { unsigned x, y; } pair;
unsigned a[640], b[640], c[640], shared = 3;
int spread[640], crowded[640], starts[64];
mixed items[64];
static unsigned dot(const unsigned* p, const unsigned* q, int count) {
    unsigned sum = 1;
    for (int k = 0; k < count; k++) sum = sum * 3 + *p++ * q[k];
    return sum;
}
static int find(const unsigned* p, int count, unsigned* found) {
    for (int k = 0; k < count; k++) { if (p[k] & 16) { *found = p[k]; return k; } }
    return count;
}
static void scale(unsigned* p, int count, unsigned by) { for (int k = 0; k < count; k++) p[k] = p[k] * by + shared; }
static unsigned bump(unsigned* p) { return *p = *p * 5 + 1; }
static pair turn(pair v, unsigned by) { if (by & 1) return (pair){v.y, v.x + by}; v.x ^= by; return v; }
static int clamp(int x, int high) { if (x < 0) return 0; return x > high ? high : x; }
static void mix(void* to, const void* from) { *(int*)to ^= *(const unsigned*)from >> 3; }
static int halve(const unsigned* p, int count, unsigned key) {
    int low = 0, high = count - 1;
    while (high - low > 1) { int middle = (low + high) >> 1; if (p[middle] > key) high = middle; else low = middle; }
    return low;
}
static unsigned old(x, y) unsigned char x; unsigned y; { return x * y; }
"""


class LoopMaker:
    """Its arithmetic is unsigned, so that any change of order shows."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def place(self):
        return self.pick(
            "ix[i]",
            "ix[i] * m + 1",
            "ix[ix[i]]",
            "(i + n - 1) % n",
            "i / g",
            "clamp(i + ix[i] - 20, n - 1)",
            "(i == 0 ? i * m : i * m - m)",
            f"({self.pick('q', 'r')}[i] & 31)",
            f"halve({self.pick('q', 'r')}, n + 1, r[i])",
            "i * m",
            "i",
        )

    def test(self):
        return self.pick("i & 1", "m > 2", "i < g", "q[i] & 2", "t > r[i]", "(i > 2 && ix[i] & 1)")

    def value(self):
        source = self.pick("q", "q", "r", "r", "p")
        return self.pick(
            *[f"{source}[{self.place()}]"] * 4,
            f"dot({source} + {self.place()}, r, m)",
            f"(optional {self.pick('', '!= 0')} ? optional[i] : 7)",
            f"old({source}[i], i)",
            f"turn((pair){{{source}[i], t}}, i).y",
            f"items[ix[i]].{self.pick('x', 'y', 'z[i % 3]')}",
            f"({source}[i] & 4 && dot(r + i, q, 2) & 8)",
            f"(((const int*){source})[{self.place()}] >> 2)",
            f"((const unsigned char*)({source} + i))[{self.pick('0', '5', 'm')}]",
            f"((const pair*){source})[{self.place()}].y",
            f"({self.test()} ? {source} + {self.place()} : {source} + {self.place()})[1]",
            f"({self.pick('i & 1', 'm > 2', 'i < g')} ? {source} : r + 1)[i]",
            "t",
            "i",
        )

    def statement(self):
        value = f"({self.value()} * 3 + {self.value()})"
        return self.pick(
            *[f"p[i] {self.pick('=', '+=')} {value};"] * 3,
            f"t = {value};",
            "for (int k = starts[i]; k < starts[i + 1]; k++) t = t * 3 + q[ix[k]] * r[k]; p[i] = t;",
            f"p[{self.place()}] {self.pick('+=', '-=', '^=', '|=', '=')} {value};",
            f"p[{self.place()}]++;",
            f"t += find(q + {self.place()}, m, &u); p[i] = t + u;",
            f"scale(p + i * m, m, {value});",
            f"{{ unsigned own = {value}; t ^= bump(&own); p[i] += own + t; }}",
            f"t += bump({self.pick('p + i', '&t', '&shared', '&p[ix[i]]')});",
            f"{{ pair v = {{{value}}}, w = turn(v, t); v = i & 2 ? w : turn(w, q[i]); p[i] = v.x - v.y; }}",
            f"{{ mixed one = items[i]; one.y += {value}; one.z[1]++; items[i] = one; }}",
            f"memcpy(p + i * m, b + {self.place()}, m * sizeof *p);",
            f"memset(p + i * m, {self.pick('0', '255', 'i')}, (m - 1) * sizeof(unsigned));",
            f"for (int k = 0; k < 3; k++) spare[k] = {value} + k; p[i] = spare[i % 3] - spare[1];",
            f"{{ const unsigned* from = q + {self.place()}; from += 2; p[i] += *from++; p[i] ^= from[-2]; }}",
            f"for (int k = 0; k < m; k++) p[next++] = {value};",
            f"mix(p + {self.pick('i', self.place())}, &q[{self.place()}]);",
            f"((unsigned short*)p)[2 * i + 1] {self.pick('=', '+=')} {value};",
            f"{{ const unsigned* from = q + i; if ({self.test()}) from {self.pick('+= 3', '= r + i', '= q + ix[i]')};"
            f" else if ({self.test()}) {self.pick('from = q + 2', 'from--', 'continue')}; p[i] += from[1]; }}",
            f"{{ unsigned* to = {self.test()} ? p + i : {self.pick('p + i + n', 'p + ix[i]', 'a + i')};"
            f" *to += {value}; }}",
            f"if ({self.test()}) p[i] = {value}; else {{ if ({self.test()}) p[{self.pick('i', 'i', 'i + 1')}] = t;"
            f" {self.pick('', 'else p[i] = 4;', 'else continue; p[i] = 5;')} }}",
            f"if ({self.value()} & 8) continue;",
            f"total {self.pick('+=', '^=', '|=', '*=')} {value};",
            f"if ({self.value()} & 64) is_seen = 1;",
        )

    def loop(self, number):
        head = self.pick(
            *["for (i = 0; i < n; i++)"] * 4,
            "for (i = n - 1; i >= 0; i--)",
            "for (i = 1; i < n; i += g)",
            "for (i = n - 1; i > 0; i -= g)",
            "for (u = 2, i = 0; i < n; i++)",
        )
        body = "\n".join(self.statement() for _ in range(self.pick(1, 1, 2)))
        return f"""void loop{number}(int n, int m, int g, unsigned* p, const unsigned* q, const unsigned* r,
const int* ix, const unsigned* optional) {{
int i, next = 1, is_seen = 0; unsigned t, u = 5, total = 6, spare[3];
{self.pick("", "", "", "for (int step = 0; step < 2; step++)")} {head} {{ t = i; unused{number}:;
{body} }}
printf("{number}: %d %d %d %u %u\\n", i, next, is_seen, total, shared); }}
"""

    def program(self):
        arguments = [
            (40, 6, 3, "a + 8, b + 8, c + 8, spread, 0"),
            (33, 1, 1, "a + 8, b + 8, b + 8, crowded, c"),
            (40, 2, 5, "a + 8, a + 9, c + 8, crowded, a"),
            (9, 3, 2, "a + 60, c + 8, a + 30, spread, c"),
            (0, 3, 2, "a + 8, b + 8, c + 8, spread, c"),
        ]
        calls = "".join(
            f"loop{number}(unknown({n}), unknown({m}), unknown({g}), {arrays}); report();\n"
            for number in range(LOOPS_IN_PROGRAM)
            for n, m, g, arrays in arguments
        )
        return f"""{PRELUDE}{"".join(map(self.loop, range(LOOPS_IN_PROGRAM)))}
static void report(void) {{
unsigned long sum = 0;
for (volatile int k = 0; k < 64; k++) sum = sum * 31 + items[k].x + items[k].y * 7 + items[k].z[1];
show("a", a, sizeof a); printf("%lu\\n", sum); fill(a, 320); }}
int main(void) {{
fill(a, 320); fill(b, 320); fill(c, 320); fill(items, sizeof items / 8);
for (volatile int k = 0; k < 640; k++) spread[k] = k * 7 % 40, crowded[k] = b[k & ~1] % 3;
for (volatile int k = 1; k < 64; k++) starts[k] = starts[k - 1] + k % 4;
{calls}}}
"""


class TeamMaker(LoopMaker):
    """Three threads share each loop, in a region that cannot be taken whole. It is free of races at any overlap, since
    passes that may collide get one thread."""

    def statement(self):
        return self.pick(
            *[f"p[i] += {self.pick('t', 'u', 'own', 'w[i]', 'q[ix[i]]', 'shared')} * 3 + r[i];"] * 4,
            f"t = q[{self.place()}] + own;",
            f"u {self.pick('=', '=', '+=')} r[i]; p[i] ^= u;",
            "if (q[i] & 1) u = i;",
            "total += r[i] + own;",
        )

    def loop(self, number):
        loops = "".join(
            f"""#pragma omp for schedule(static) reduction(+: total) {self.pick("", "", "", "nowait")}
for (i = 0; i < n; i++) {{ t = i; {self.statement()} {self.statement()} }}
{self.pick("", "", "own += 2;", "u = 1;", "w = b + omp_get_thread_num();", "own ^= u;")}
#pragma omp barrier
"""
            for _ in range(2)
        )
        return f"""int omp_get_thread_num(void);
void loop{number}(int n, int m, int g, unsigned* p, const unsigned* q, const unsigned* r,
const int* ix, const unsigned* optional) {{
int i; unsigned t, total = 6;
#pragma omp parallel private(t) num_threads(optional == 0 || m == 1 ? 3 : 1)
{{ unsigned u = 5, own = {self.pick("m", "m", "omp_get_thread_num() * g")}; const unsigned* w = c;
{loops}#pragma omp atomic
a[600] += {self.pick("own", "own", "u")};
}}
printf("{number}: %u %u\\n", total, shared); }}
"""


class RandomForms(CompilerTest):
    def test_each_gives_the_plain_compilers_results(self):
        self.compare(LoopMaker, ["cpu", "split"])

    def test_so_does_each_in_a_team(self):
        self.compare(TeamMaker, ["gpu", "cpu"], "-fopenmp")

    def compare(self, maker, ways, *options):
        pooled = 0
        for seed in SEEDS:
            with self.subTest(seed=seed):
                explained, expected = self.build(self.write("random.c", maker(seed).program()), more=options)
                self.assertNotIn("isl could not", explained)
                nests = self.run_pooled(expected, PDLB_OFFLOAD=ways[seed % 2])
                self.assertEqual([each for each in nests if "error" in (each["reason"] or "")], [])
                pooled += len({each["place"] for each in nests if each["way"] != "original"})
        self.assertGreater(pooled, len(SEEDS) * LOOPS_IN_PROGRAM // 3)


if __name__ == "__main__":
    unittest.main()
