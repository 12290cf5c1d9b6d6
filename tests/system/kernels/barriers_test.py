"""Barriers among branches and loops, which PoCL gets wrong when left to itself. These tests hold on any driver."""

import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from each_device import OnEachDevice
from random_barriers import RandomKernel

import pdlb
from pool_environment import setUpModule  # noqa: F401

# Left to itself, PoCL 3.1 gets the first three wrong, and PoCL 7.1 the next three. For 189, that changes to
# its other way of running a work-group. Intel's runtime gets 13 wrong. PDLB_TEST_SEEDS=0:1000 tries others.
SEEDS = (19, 103, 276, 1, 11, 23, 189, 13)

HELPERS = """
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
typedef struct { int low, high; } Pair;
constant int one = 1;
int later(local int* t, int x);
static inline int next(local int* t, const int x) {
    int me = get_local_id(0);
    t[me] = x; SYNC;
    int y = t[(me + one) % 8]; SYNC;
    return min(y, 1000);
}
Pair both(local int t[8], int x) { Pair pair = {x, next(t, x)}; return pair; }
void in_place(local int* t, int* x, int times) { if (times == 0) return; do *x = next(t, *x); while (--times); }
int by_goto(local int* t, int x) { int left = 2; again: x = next(t, x); if (--left) goto again; return x; }
"""

# Each starts with `x` as the work-item's id among 8, and with `n` as 2. It turns the values round by so many places.
FORMS = {
    "declarators": ("int a = x, *p = &a, b = next(t, *p), *q = &b, c[1] = {next(t, *q)}; x = c[0];", 2),
    "nested": ("x = next(t, next(t, x));", 2),
    "struct": ("x = both(t, x).high;", 1),
    "pointer": ("in_place(t, &x, 0); in_place(t, &x, n);", 2),
    "labels": ("again: x = by_goto(t, by_goto(t, x)); if (--n > 0) goto again;", 8),
    "logical": ("n > 5 && (x = next(t, x)); n > 5 || (x = next(t, x), 1); if (n || next(t, 0)) x = next(t, x);", 2),
    "choice": ("x = n > 5 ? next(t, next(t, x)) : next(t, x); n ? SYNC : (void)0;", 1),
    "heads": ("for (int i = next(t, 0); next(t, i) < n; i++, x = next(t, x)) if (x % 2) continue;", 2),
    "test": ("while (next(t, n--)) x = next(t, x); do x = next(t, x); while (next(t, 0));", 3),
    "switch": ("switch (next(t, n)) { case 1: SYNC; case 2: x = next(t, x); case 3: SYNC; break; default: x = 0; }", 1),
    "else": ("if (n == 1) SYNC; else if (next(t, n) == 2) for (;;) { x = next(t, x); break; } else SYNC;", 1),
    "hints": (
        "\n#pragma unroll\nfor (int i = 0; i < 2; i++)\n#pragma unroll 2\nfor (int j = 0; j < n; j++) x = next(t, x);"
        "__attribute__((opencl_unroll_hint)) while (n--) SYNC;",
        4,
    ),
    "hidden_names": ("int one = 5, min = 0; x = next(t, x) + one + min - 5;", 1),
    "defined_later": ("x = later(t, x);", 1),
    "drivers_macro": ("x = as_int(next(t, x)) + (int2)(next(t, 0)).y + sizeof next(t, x) - 4;", 1),
    "block": ("x = ({ t[x] = x; SYNC; int y = t[(x + 1) % 8]; SYNC; next(t, y); });", 2),
    "private_array": ("if (n) { int own[8]; own[x] = x; int at = x; SYNC; x = next(t, own[at]); }", 1),
    "never_met": ("for (int i = 0; i < x; i++) if (n > 5) SYNC; x = next(t, x);", 1),
    "copy": ("while (n--) { event_t e = async_work_group_copy(t, out, 8, 0); wait_group_events(1, &e); SYNC; }", 0),
}


def kernel_with(body, name="k"):
    return f"""kernel void {name}(global int* out, int n) {{
        local int t[8];
        int x = get_local_id(0);
        {body}
        out[get_global_id(0)] = x;
    }}
    """


def turned(places):
    return [(me + places) % 8 for me in range(8)] * 2


class Barriers(OnEachDevice):
    def results(self, program, kernel="k"):
        out = np.zeros(16, np.int32)
        self.launch(program, 16, pdlb.inout(out), 2, device=self.devices[0], kernel=kernel, local=8)
        return out.tolist()

    def skip_unless_pocl(self):
        if os.environ.get("PDLB_TEST_DRIVER", "pocl") != "pocl":
            self.skipTest("only PoCL's programs are rewritten")

    def check_random(self, seed, change=lambda source: source):
        kernel = RandomKernel(seed)
        expected = kernel.expected()
        out, data = np.zeros_like(expected), np.array(kernel.data, np.uint32)
        arguments = pdlb.inout(out), pdlb.in_(data), kernel.n
        source = change(kernel.source)
        if "PDLB_TEST_REAL_GPU" in os.environ:  # A GPU's driver takes the kernel at its word.
            source = source.replace("restrict", "")
        self.launch(source, len(out), *arguments, device=self.devices[-1], local=kernel.local)
        self.assertEqual(out.tolist(), expected.tolist(), kernel.source)

    def test_random_kernels_agree_with_their_models(self):
        chosen = os.environ.get("PDLB_TEST_SEEDS")
        for seed in range(*map(int, chosen.split(":"))) if chosen else SEEDS:
            with self.subTest(seed=seed):
                self.check_random(seed)

    def test_so_they_do_with_guards(self):
        chosen = os.environ.get("PDLB_TEST_SEEDS")
        for seed in range(*map(int, chosen.split(":"))) if chosen else SEEDS[::3]:
            with self.subTest(seed=seed):
                self.check_random(seed, lambda source: source.replace("tile[me]", "tile[me + data[0] / 8]"))

    def test_so_they_do_unanalysed_and_with_the_devices_macros(self):
        unanalysed = "#if __has_builtin(__builtin_expect)\n#endif\n#ifndef __SPIR__\n{0}\n#else\n{0}\n#endif"
        for seed in SEEDS[::3]:
            with self.subTest(seed=seed):
                self.check_random(seed, unanalysed.format)

    def test_a_barrier_may_be_anywhere_in_a_statement(self):
        kernels = "".join(kernel_with(body, "k_" + name) for name, (body, _) in FORMS.items())
        later = "constant int zero = 0; int later(local int* t, int x) { return next(t, x) + zero; }"
        program = pdlb.Program.from_source(HELPERS + kernels + later)
        for name, (_, places) in FORMS.items():
            with self.subTest(name):
                self.assertEqual(self.results(program, "k_" + name), turned(places))

    def test_a_work_item_sees_what_another_has_written_since_it_last_read(self):
        vote = "if (x == 0) {0} = 5; SYNC; int old = {0}; SYNC; if (x == 3) {0} = 6; SYNC; x += {0} - old; SYNC;"
        for flag in "flag", "t[0]", "out[get_group_id(0) * 8]":
            for form in "{}", "for (int i = 1; i < n; i++) {{ {} }}":
                kernel = kernel_with("local int flag; " + form.format(vote.format(flag)) + "x %= 8;")
                source = "#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)\n" + kernel
                with self.subTest(flag=flag, form=form):
                    self.assertEqual(self.results(source.replace("* out", "* restrict out")), turned(1))

    def test_a_kernel_may_call_another(self):
        source = """kernel void inner(global int* out, int n) {
            constant int steps[] = {1, 2};
            int me = get_global_id(0);
            out[me] = me % 8;
            for (int i = 0; i < n; i++) {
                barrier(CLK_GLOBAL_MEM_FENCE);
                int x = out[me / 8 * 8 + (me + steps[i]) % 8];
                barrier(CLK_GLOBAL_MEM_FENCE);
                out[me] = x;
            }
        }
        kernel void k(global int* out, int n) { if (n) inner(out, n); }"""
        self.assertEqual(self.results(source), turned(3))

    def test_a_function_with_a_barrier_may_take_an_image(self):
        source = """void load(local int* t, read_only image2d_t from, sampler_t how) {
            int x = get_local_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            t[x] = read_imagei(from, how, (int2)(x, 0)).x;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        kernel void k(global int* out, read_only image2d_t x) {
            const sampler_t plain = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
            local int t[8];
            load(t, x, plain);
            out[get_global_id(0)] = t[(get_local_id(0) + 1) % 8];
        }"""
        out, pixels = np.zeros(16, np.int32), np.arange(8, dtype=np.int32).reshape(1, 8)
        self.launch(
            source, 16, pdlb.out(out), pdlb.image(pdlb.in_(pixels), integer=True), device=self.devices[0], local=8
        )
        self.assertEqual(out.tolist(), turned(1))

    def test_collective_functions_may_be_in_branches(self):
        body = """
        #ifdef __opencl_c_work_group_collective_functions
        for (int i = 0; i < 3; i++) if (i != n) x += work_group_reduce_max(x) - work_group_broadcast(x, 6);
        #else
        x += 2;
        #endif
        x %= 8;"""
        self.assertEqual(self.results(pdlb.Program.from_source(kernel_with(body), options="-cl-std=CL3.0")), turned(2))

    def test_work_items_go_on_when_others_have_returned(self):
        """OpenCL does not allow it, but GPUs do."""
        self.skip_unless_pocl()
        body = "if (x == 0 || x > 5) return; while (n--) { barrier(CLK_LOCAL_MEM_FENCE); x += 10; }"
        self.assertEqual(self.results(kernel_with(body)), [0, 21, 22, 23, 24, 25, 0, 0] * 2)

    def test_what_cannot_be_rewritten_is_refused(self):
        self.skip_unless_pocl()
        with self.assertRaisesRegex(pdlb.JobError, r"(?s)may miscompile.*:\d+ has a barrier within.*another driver"):
            self.results(HELPERS + kernel_with("x = n ?: next(t, x);"))

    def test_a_functions_structs_are_not_the_kernels(self):
        helper = "struct S { int a, b; }; int size(void) { barrier(CLK_LOCAL_MEM_FENCE); return sizeof(struct S); }"
        body = "struct S { char c; } own = {1}; x = size() + sizeof own;"
        self.assertEqual(self.results(helper + kernel_with(body)), [9] * 16)

    def test_code_is_not_moved_under_another_pragma(self):
        self.skip_unless_pocl()
        pragma = "\n#pragma OPENCL FP_CONTRACT OFF\n"
        self.assertEqual(self.results(pragma + HELPERS + kernel_with("x = next(t, x);")), turned(1))
        with self.assertRaisesRegex(pdlb.JobError, "FP_CONTRACT OFF.*top of the program"):
            self.results(HELPERS + pragma + kernel_with("x = next(t, x);"))

    def test_an_array_that_an_optimiser_would_remove_counts_against_the_stack(self):
        self.skip_unless_pocl()
        with self.assertRaisesRegex(pdlb.JobError, "overflow the stack"):
            self.results(kernel_with("int a[1 << 22]; a[1] = x; barrier(CLK_LOCAL_MEM_FENCE); x = a[1];"))

    def test_a_mistake_gets_the_drivers_own_message(self):
        with self.assertRaisesRegex(pdlb.JobError, "(?s)does not compile.*nothing"):
            self.results(kernel_with("barrier(nothing);"))

    def test_without_pdlb_features_a_barrier_runs_as_it_is_and_leaves_no_binary(self):
        self.skip_unless_pocl()
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        with mock.patch.dict(os.environ, PDLB_FEATURES="/missing", PDLB_HOME=str(home)), pdlb.Pool() as self.pool:
            self.assertEqual(self.results(HELPERS + kernel_with("x = next(t, x);")), turned(1))
        self.assertFalse(any(b"later" in file.read_bytes() for file in home.glob("cache/binaries-1/*")))


if __name__ == "__main__":
    unittest.main()
