"""Kernels that some driver gets wrong when left to itself. These tests hold on any driver."""

import itertools
import unittest

import numpy as np
from each_device import OnEachDevice

import pdlb
from pool_environment import setUpModule  # noqa: F401


class AlternatingLoops(OnEachDevice):
    """LLVM 15, left to itself, vectorises these."""

    BRANCHES = "if (c % 2 == 0) b[c] = a[c - 1] + 1; else a[c] = b[c - 1] + 1;"
    LOOPS = (
        f"for (long c = 1; c < n; c++) {{ {BRANCHES} }}",
        f"long c = 1; while (c < n) {{ {BRANCHES} c++; }}",
        f"long c = 1; do {{ {BRANCHES} }} while (c++, c < n);",
        f"\n#define EACH for (long c = 1; c < n; c++)\n__attribute__((opencl_unroll_hint(2))) EACH {{ {BRANCHES} }}",
        "\n#pragma unroll 4\nfor (long c = 1; c < n; c++) (c % 2 ? a : b)[c] = (c % 2 ? b : a)[c - 1] + 1;",
        f"long c = 1; again: {BRANCHES} if (++c < n) goto again; else c = 0;",
        f"\n#if __has_builtin(__builtin_expect)\n#endif\nfor (long c = 1; c < n; c++) {{ {BRANCHES} }}",  # Unanalysed.
    )

    def test_each_pass_reads_what_the_last_has_written(self):
        arrays = "float a[64] = {0}, b[64] = {0};", "global float *a = one, *b = other;"
        for loop, declaration, device in itertools.product(self.LOOPS, arrays, self.devices):
            source = f"""kernel void k(global float* restrict one, global float* restrict other, long n) {{
                {declaration} {loop}
                one[0] = a[n - 1] + b[n - 1];
            }}"""
            one, other = np.zeros((2, 64), np.float32)
            self.launch(source, 1, pdlb.inout(one), pdlb.inout(other), 60, device=device)
            self.assertEqual(one[0], 59, source)

    def test_barriers_and_branches_in_such_a_program_keep_their_meaning(self):
        source = """kernel void k(global int* out, int steps) {
            local int a[8], b[8];
            int me = get_local_id(0), sum = 0;
            a[me] = me;
            for (int step = 0; step < steps; step++) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (step % 2 == 0) b[me] = a[(me + 1) % 8]; else a[me] = b[(me + 1) % 8];
            }
            if (me % 2) for (int n = 0; ; n++) { if (n == 1) continue; if (n == 4) break; sum += n; } else sum = 1;
            if (me == 0) for (int n = 0; n < steps; n++) sum++;
            out[me] = 100 * b[me] + sum;
        }"""
        program = pdlb.Program.from_source(source, options="-Werror")
        for device in self.devices:
            out = np.zeros(8, np.int32)
            self.launch(program, 8, pdlb.out(out), 5, device=device, local=8)
            self.assertEqual(out.tolist(), [506, 605, 701, 5, 101, 205, 301, 405])


class StructsByValue(OnEachDevice):
    def test_each_work_item_changes_its_own(self):
        """PoCL, left to itself, shares one among a work-group."""
        source = """typedef struct { int state, spare[3]; } Counter;
        #define NEXT advance(&counter)
        int advance(Counter* counter) { return ++counter->state; }
        kernel void k(global int* out, global const int* at, Counter counter, Counter other) {
            int me = get_global_id(0);
            for (int pass = 0; pass < me; ++pass) NEXT;
            other.spare[me % 3] += me;
            out[at[me]] = counter.state + 100 * other.spare[me % 3];
        }"""
        counter = np.array((5, 0), [("state", "i4"), ("spare", "i4", 3)])[()]
        for device in self.devices:
            out, at = np.zeros(16, np.int32), np.arange(16, dtype=np.int32)
            self.launch(source, 16, pdlb.out(out), pdlb.in_(at), counter, counter, device=device, local=8)
            self.assertEqual(out.tolist(), [5 + 101 * me for me in range(16)])
            with self.assertRaisesRegex(pdlb.JobError, r"\('counter'\)"):
                self.launch(source, 16, pdlb.out(out), pdlb.in_(at), 1.5, counter, device=device)

    def test_so_it_does_where_macros_write_the_kernel_or_it_is_unanalysed(self):
        body = "{ int me = get_global_id(0); int* s = counter.state; s[me % 2] += me; out[me] = s[0] + s[1]; }"
        counter = np.array(([5, 0],), [("state", "i4", 2)])[()]
        head = "kernel void k(global int* out, Counter counter)"
        on_which_compiler = "#if __has_builtin(__builtin_ia32_pause)\n{0}\n#else\n{0}\n#endif\n"
        for kernel, defines in (
            (f"#define STAMP(name, T) kernel void name(global T* out, Counter counter) {body}\nSTAMP(k, int)", {}),
            (f"kernel void k(global int* out, Counter NAME) {body}", {"NAME": "counter"}),
            (on_which_compiler.format(head + body), {}),
            (on_which_compiler.format(head) + body, {}),
        ):
            program = pdlb.Program.from_source("typedef struct { int state[2]; } Counter;\n" + kernel, defines=defines)
            for device in self.devices:
                out = np.zeros(16, np.int32)
                self.pool.submit(
                    pdlb.Job(program, device=device).launch("k", 16, pdlb.out(out), counter, local=8)
                ).result()
                self.assertEqual(out.tolist(), list(range(5, 21)))


class NarrowGroups(OnEachDevice):
    def test_a_loop_under_a_uniform_condition_runs_once(self):
        """PoCL 7, left to itself, runs the first loop twice."""
        source = """kernel void k(global float* sums, global uint* counts, global float* in, int passes, int none) {
            int me = get_global_id(0);
            if (passes < none) return;
            int j = 0;
            if (j < passes + none && j < 6) {
                uint count = counts[me];
                for (; j < passes + none && j < 6; ++j) sums[me] -= in[0];
                counts[me] = count;
            }
            for (int left = 1; left-- > 0;) for (int j = 0; j < none; ++j) { sums[me] -= in[j]; counts[me] ^= 1; }
            if (none < passes * 3) counts[me] = in[me];
        }"""
        for device in self.devices:
            sums, counts, ones = np.zeros(7, np.float32), np.zeros(7, np.uint32), np.ones(7, np.float32)
            self.launch(source, 7, pdlb.inout(sums), pdlb.inout(counts), pdlb.in_(ones), 5, 0, device=device, local=1)
            self.assertEqual(set(sums), {-5})


if __name__ == "__main__":
    unittest.main()
