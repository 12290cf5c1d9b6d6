"""Arrays that stay on the GPU throughout a loop of the host's. PDLB_TEST_SEEDS=FIRST:END tries other random loops."""

import os
import random
import re
import signal
import subprocess
import unittest

from compiling import CompilerTest

SEEDS = range(*map(int, os.environ.get("PDLB_TEST_SEEDS", "0:2").split(":")))

# Its arguments are the passes, and the one before which it waits for its output to be read.
SOLVER = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include "check.h"
enum { N = 32768 };
struct grid { int n; double *now, *next; double changes[1000]; };
static void relax(int n, const double* restrict from, double* restrict to, double source) {
    for (int i = 1; i < n - 1; i++) to[i] = (from[i - 1] + from[i + 1]) * 0.5 + source;
}
static double change(const struct grid* g) {
    double most = 0;
    for (int i = 0; i < g->n; i++) most = fmax(most, fabs(g->now[i] - g->next[i]));
    return most;
}
static void swap(double** a, double** b) { double* t = *a; *a = *b; *b = t; }
int main(int count, char** words) {
    const int passes = atoi(words[1]), pause = atoi(words[2]);
    struct grid* g = calloc(1, sizeof *g);
    g->n = unknown(N), g->now = filled(N), g->next = filled(N);
    int pass = 0;
    do {
        relax(g->n, g->now, g->next, sin(pass));
        swap(&g->now, &g->next);
        if (pass == pause) { fprintf(stderr, "paused\\n"); printf("%1000000d\\n", pass); }
        g->changes[pass] = change(g);
        printf("%a\\n", g->changes[pass]);
        if (pass == 10) printf("%a\\n", g->now[5]);
        if (pass == 15) g->now[7] = 3;
        if (pass == 20) show("now", g->now, N * sizeof(double));
    } while (++pass < passes);
    show("next", g->next, N * sizeof(double));
    return count != 3;
}
"""
ARRAY_BYTES = 8 * 32768

PRELUDE = """#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "check.h"
enum { N = 20000 };
typedef unsigned U;
typedef struct { int n; U *u, *v; U sum; } state;
typedef struct { U x, y; } pair;
U a[3 * N], b[3 * N], few[40], *heap, log_[2000];
int picks[N];
static void mix(int n, U* to, const U* from, U by) {
    PARALLEL for (int i = 0; i < n; i++) to[i] = to[i] * 3 + from[i] + by;
}
static void stripe(int n, U* to, U by) { for (int i = 0; i < n; i++) to[2 * i] = by + i; }
static void copy(int n, U* restrict to, const U* restrict from) {
    few[1] += to[n / 2];
    for (int i = 0; i < n; i++) to[i] = from[i] ^ 5;
}
static U total(int n, const U* from) { U sum = 0; for (int i = 0; i < n; i++) sum += from[i]; return sum; }
static void gather(int n, U* to, const U* from) {
    for (int i = 0; i < n; i++) to[i] += picks[i] % 2 ? 1 : from[picks[i]];
}
static void repick(int n, const U* from, U bound) { for (int i = 0; i < n; i++) picks[i] = from[i] % bound; }
static void count(int n, U* bins, const U* from) { for (int i = 0; i < n; i++) bins[from[i] % N]++; }
static void shift(state* s, const state* by) { for (int i = 0; i < s->n; i++) s->u[i] += by->sum; }
static void root(int n, U* to, U k) { for (int i = 0; i < n; i++) to[i] += sqrt(k + i % 2 - 1.0) > 1; }
static void some(int n, U* to, const U* from) { for (int i = 0; i < n; i++) if (from[i] & 4) to[i] += from[i]; }
static void save(int t, const U* from) { if (t % 3) return; show("saved", from, N); }
static U ordered(int n, const U* from) { U x = 0; for (int i = 0; i < n; i++) x = x * 3 + from[i]; return x; }
static void edge(U* to) { for (int i = 0; i < 40; i++) to[i * 400] ^= 9; }
__attribute__((pure))
static U rows(const U* p, int n, int width) { U sum = 0; for (int i = 0; i < n * width; i++) sum += p[i]; return sum; }
static int moves(double* at) { return (*at += 3) > 0; }
static U checked(U x) { if (x == 0xdeadbeef) exit(1); return x + few[1]; }
static U width(char (*row)[a[3] % 9 + 1]) { return sizeof *row; }
static void swap(U** p, U** q) { U* t = *p; *p = *q; *q = t; }
static void bump(U* p) { *p = *p * 7 + 1; }
static void step(state* s) {
    assert(s->n > 0);
    mix(s->n, s->u, s->v, 1);
    if (s->sum % 4 == 0) memset(s->v + 9, 1, 40);
    s->sum = total(s->n, s->u);
    swap(&s->u, &s->v);
}
static U on_stack(const U* from) { U own[N] = {0}; copy(N, own, from); mix(N, own, from, 2); return total(N, own); }
static U solve(U* p) { for (int k = 0;; k++) { mix(N, p, b + N, k); if (total(N, p) % 2 || k == 2) return p[k]; } }
__attribute__((pure)) static U pure_total(const U* p) { return total(N, p); }
"""


class LoopMaker:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def array(self):
        return self.pick("a", "a", "b", "heap", "p", "q", "s->u", "(a + 1)", "(a + N)", "(heap + N / 2)", "(b + N)")

    def size(self):
        return self.pick("n", "n", "n", "n - 7", "n - t", "100")

    def element(self):
        return self.pick(f"{self.array()}[{self.pick('0', 't', 'N / 2', 'N - 1', 'few[2] % N')}]", "s->sum", "log_[t]")

    def nest(self):
        to, source = self.array(), self.array()
        return self.pick(
            *[f"mix({self.size()}, {to}, {source}, x);"] * 5,
            *[f"x += total({self.size()}, {source});"] * 2,
            f"stripe({self.size()}, {to}, x);",
            f"copy({self.size()}, {self.pick('a', 'a + 5')}, {self.pick('b', 'heap', 'a + 2 * N')});",
            f"gather({self.size()}, {to}, {source});",
            f"repick(n, {source}, {self.pick('N', '9', 'N - t')});",
            f"count(n, {to}, {source});",
            f"shift(s, {self.pick('s', '(state*)(b + 64)')});",
            f"{self.element()} = total(n, {source});",
            *[f"some({self.size()}, {to}, {source});"] * 2,
            f"{self.element()} += total(n, {source}) + checked(x);",
            f"for (int k = 0; k < 50; k++) {to}[k * 300] += k + x;",
            "step(s);",
        )

    def host(self):
        return self.pick(
            f"x += {self.element()};",
            f"{self.element()} += x;",
            f'printf("%u\\n", t % 2 && x ? {self.element()} : x);',
            f"bump(&{self.element()});",
            f"{{ U two[] = {{{self.element()}, total(n, {self.array()})}}; x += two[0] ^ two[1]; }}",
            f"for (int k = 1; k < 9; k++) {self.array()}[k] += x = x * 3 + 1;",
            f'show("part", {self.array()}, N);',
            f"x += {self.pick('on_stack', 'solve', 'pure_total')}({self.pick('a', 'heap')});",
            f"root(n, {self.array()}, t != 5 || number > 0);",
            f"{self.array()}[x++ % 9] = 1;",
            f"{{ pair two[] = {{((pair*){self.array()})[t], [1] = *(pair*)q}}; x += two[0].y ^ two[1].x; }}",
            f"for (int k = 0; k < n; k++) x = x * 3 + {self.array()}[k];",
            f"{self.element()} = ordered(n, {self.array()});",
            f"mix(n, q, p, ordered(9, {self.array()})), x ^= ordered(n, q) + total(n, p);",
            f"edge({self.array()});",
            f"save(t, {self.array()});",
            f"{self.element()} += checked(x) + width(0);",
            "swap(&p, &q);",
            "few[2] = x, x += few[1];",
            f"if (t > 4) {self.pick('break', 'continue', 'goto done', 'return x')};",
        )

    def statement(self, depth=0):
        kind = self.random.random()
        if kind < 0.5:
            return self.nest()
        if kind < 0.8 or depth > 1:
            return self.host()
        first, second = self.statement(depth + 1), self.statement(depth + 1)
        return self.pick(
            f"if (t % 3 == 2) {first}",
            f"if ({self.element()} % 2) {{ {first} }} else {second}",
            f"switch (t % 3) {{ case 0: {first} case 1: {second} }}",
            f"for (int r = 0; r < 2; r++) {{ {first} {second} }}",
            f"do {{ {first} {second} }} while (0);",
        )

    def program(self):
        loops = 12
        text = PRELUDE
        for number in range(loops):
            body = "\n".join(self.statement() for _ in range(self.random.randint(3, 7)))
            text += f"""U loop{number}(int n, state* s, int number) {{
U x = 1, *p = a, *q = heap; int t = -1;
while (++t < 7) {{\n{body}\n}}
done: return x + p[3];
}}
"""
        calls = "".join(
            f'printf("%u\\n", loop{number}(n, s, {loops - 1 - number})); all(); ' for number in range(loops)
        )
        return f"""{text}
void all(void) {{ show("a", a, sizeof a), show("b", b, sizeof b), show("heap", heap, sizeof a); }}
int main(void) {{
const int n = unknown(N);
state* s = malloc(sizeof *s);
heap = malloc(sizeof a), fill(a, sizeof a / 8), fill(b, sizeof a / 8), fill(heap, sizeof a / 8);
*s = (state){{n, b, heap + N, 1}};
{calls}}}
"""


class Holding(CompilerTest):
    def setUp(self):
        super().setUp()
        self.gpu = {"PDLB_CONFIG": self.write("gpu.json", '{"devices": ["gpu"]}')}

    def passes_that_send(self, way):
        """Those of SOLVER's in which some array travels to the GPU."""
        nests = self.run_pooled(self.call("./plain", "26", "-1").stdout, "26", "-1", PDLB_OFFLOAD=way, **self.gpu)
        self.assertEqual([each["way"] for each in nests], ["gpu"] * 52)
        return {at // 2 for at, each in enumerate(nests) if each["kept_bytes"] < 2 * ARRAY_BYTES - 16}

    def test_arrays_come_back_only_when_the_host_needs_them(self):
        explained = self.compile(self.write("solver.c", SOLVER))
        self.assertIn(
            "solver.c:21: arrays can stay on the GPU between its nests\n"
            "    they come back at line 29: it calls 'show'\n",
            explained,
        )
        for way in ["gpu", "worker"]:
            self.assertEqual(self.passes_that_send(way), {0, 16, 21})

    def test_a_program_with_a_signal_handler_holds_nothing(self):
        text = SOLVER.replace("int pass = 0;", "int pass = 0; signal(SIGHUP, exit);")
        self.compile(self.write("solver.c", "#include <signal.h>\n" + text))
        self.assertEqual(self.passes_that_send("gpu"), set(range(26)))

    def kill_worker_in_pause(self, *arguments):
        environment = self.environment(PDLB_OFFLOAD="worker", **self.gpu)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(["./pooled", *arguments], cwd=self.folder, env=environment, **pipes) as program:
            self.assertEqual(program.stderr.readline(), "paused\n")
            workers = list(self.workers())
            for worker in workers:
                os.kill(int(worker.name), signal.SIGKILL)
            self.assertTrue(workers)
            self.assertEqual(program.communicate(), (self.call("./plain", *arguments).stdout, ""))
            self.assertEqual(program.returncode, 0)

    def test_another_worker_replays_what_a_killed_one_held(self):
        self.compile(self.write("solver.c", SOLVER))
        for pause in ["8", "14"]:
            self.kill_worker_in_pause("26", pause)

    def test_a_replay_finds_a_small_array_as_it_was(self):
        text = """#include <stdio.h>
            #include <stdlib.h>
            #include "check.h"
            enum { N = 20000 };
            double few[100] = {1}, after_it[N], *a, *is_on;
            void add(int n, const double* by) { for (int i = 0; i < n; i++) a[i] += is_on[i] ? by[i] : 1; }
            int main(void) {
                const int n = unknown(N);
                int t = 0;
                a = filled(N), is_on = calloc(N, sizeof *is_on), is_on[0] = 1;
                do {
                    add(n / 2, few);
                    if (t == 6) { few[0] += 1; fprintf(stderr, "paused\\n"); printf("%1000000d\\n", t); }
                } while (t++ < 6);
                show("a", a, N);
            }"""
        self.compile(self.write("small.c", text))
        self.kill_worker_in_pause()

    def test_an_exit_handler_sees_what_was_held(self):
        text = SOLVER.replace("int main", 'double* last; void end(void) { show("last", last, 8 * N); }\nint main')
        text = text.replace("if (pass == 10)", "if (pass == 0) atexit(end); last = g->now; if (pass == 4) exit(0);\n//")
        self.compile(self.write("solver.c", text))
        nests = self.run_pooled(self.call("./plain", "9", "-1").stdout, "9", "-1", PDLB_OFFLOAD="gpu")
        self.assertGreater(nests[-1]["kept_bytes"], 0)

    def test_masked_writes_boundaries_and_ordered_sums_let_arrays_stay(self):
        text = """#include <stdio.h>
            #include "check.h"
            enum { N = 32768 };
            void edge(double* a, int t) { for (int i = 0; i < 64; i++) a[i * 512] = t; }
            double total(const double* a) { double sum = 0; for (int i = 0; i < N; i++) sum += a[i]; return sum; }
            int main(void) {
                double *a = filled(N), *mask = filled(N);
                int t = unknown(0);
                while (t++ < 5) {
                    for (int i = 0; i < N; i++) if (mask[i] > 1) a[i] = a[i] * 0.5 + t;
                    edge(a, t);
                    printf("%a\\n", total(a));
                }
            }"""
        explained, expected = self.build(self.write("masked.c", text))
        self.assertIn("they come back in every pass at line 12: it reads memory", explained)
        nests = self.run_pooled(expected, PDLB_OFFLOAD="gpu")
        self.assertEqual([each["kept_bytes"] // 4096 for each in nests[1:]], [63, 128] * 4 + [63])

    def test_a_call_beside_an_access_hides_neither_a_nest_nor_a_changed_subscript(self):
        main = """int main(void) {
            int t = unknown(0);
            double at = 0;
            while (t++ < 3) {
                mix(N, a, b, t);
                mix(N, b + N, a, t);
                a[0] = rows(a, N / 2 + t / 9, 2) + 1;
                mix(N, b + N, a, t);
                at = N - 2;
                printf("%u\\n", moves(&at) ? b[(int)at] : 0);
            }
        }"""
        _, expected = self.build(self.write("beside.c", PRELUDE + main), more=["-DPARALLEL="])
        self.assertTrue(any(each["kept_bytes"] for each in self.run_pooled(expected, PDLB_OFFLOAD="gpu")))

    def test_unusual_code_still_builds(self):
        unusual = """{
            #pragma STDC FP_CONTRACT OFF
            for (int i = 1; i < 9; i++) g->now[i] += g->now[i - 1]; }
            __real__ *(_Complex double*)g->now += ((struct pair { double x, y; }*)g->now)[3].y;
            #pragma omp simd
            for (int i = 0; i < g->n; i++) change(g);
            if (pass == 10)"""
        source = self.write("solver.c", SOLVER.replace("if (pass == 10)", unusual))
        for options in ["-fopenmp-simd"], ["-ftls-model=local-exec", "-O0"]:
            self.compile(source, *options)
            self.run_pooled(self.call("./plain", "2", "-1").stdout, "2", "-1", PDLB_OFFLOAD="never")

    def test_what_another_thread_writes_between_the_elements_is_kept(self):
        text = """#include <pthread.h>
            #include "check.h"
            enum { N = 40000 };
            double a[2 * N];
            int is_done;
            long rounds;
            void* other(void* unused) {
                while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE)) ((volatile double*)a)[1001] += 1, rounds++;
                return unused;
            }
            int main(void) {
                pthread_t thread;
                pthread_create(&thread, 0, other, 0);
                int t = unknown(0);
                while (t++ < 9)
                    for (int i = 0; i < N; i++) a[2 * i] = a[2 * i] * 0.5 + t + i;
                __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
                pthread_join(thread, 0);
                a[1001] -= rounds;
                show("a", a, sizeof a);
            }"""
        _, expected = self.build(self.write("gaps.c", text), more=["-pthread"])
        nests = self.run_pooled(expected, PDLB_OFFLOAD="gpu")
        self.assertEqual([each["kept_bytes"] > 0 for each in nests], [False] + [True] * 8)

    def test_random_loops_give_the_plain_compilers_results(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                parallel = (
                    ['-DPARALLEL=_Pragma("omp parallel for if(0)")', "-fopenmp"] if seed % 4 == 3 else ["-DPARALLEL="]
                )
                source = self.write("random.c", LoopMaker(seed).program())
                explained, expected = self.build(source, more=[*parallel, "-fno-strict-aliasing"])
                self.assertGreater(len(re.findall("can stay on the GPU", explained)), 8)
                nests = self.run_pooled(expected, PDLB_OFFLOAD=["gpu", "worker"][seed % 2], **self.gpu)
                self.assertEqual([each for each in nests if "buffer" in (each["reason"] or "")], [])
                self.assertGreater(sum(each["kept_bytes"] > 0 for each in nests), len(nests) // 8)


if __name__ == "__main__":
    unittest.main()
