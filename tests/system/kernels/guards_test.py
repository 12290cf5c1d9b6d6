"""No kernel reaches outside its buffers and arrays. These tests hold on any driver."""

import os
import resource
import tempfile
import unittest
from pathlib import Path

import numpy as np

import pdlb
from pool_environment import setUpModule  # noqa: F401

# Each is the body of a kernel with `global int* a` and `local int* room` of 16 elements, `global int* out` and
# `int n`. The index `i` is n too, but comes from memory, so that no launch can be proven.
# It is declared first, or at `#i`.
HELPERS = """
#define AT(array, index) array[index]
typedef struct { int key; int values[3]; } Entry, struct_of_entry;
typedef struct { global int* data; } View;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
constant int table[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
global int* moved(global int* p, int by) { return p + by; }
__attribute__((pure, noinline)) global int* moved_purely(global int* p, int by) { return p + by; }
void put(global int* p) { *p = 77; }
void put_private(int* p, int at) { p[at] = 77; }
kernel void other(global int* p, int at) { p[at] = 77; }
"""

# They store 77 in a[n], or in out[0]. Each has what is named when n is 16.
WRITES = {
    "plain": ("a[i] = 77;", "argument 'a'"),
    "macro": ("AT(a, i) += 77 - n;", "argument 'a'"),
    "helpers": ("put(moved(a, i));", "argument 'a'"),
    "called_kernel": ("other(a, i);", "argument 'a'"),
    "stepped": ("global int* p = out; p = a; for (int k = 0; k < i; ++k) ++p; *p++ = 77;", "argument 'a'"),
    "chosen": ("(n < 0 ? out : a)[i] = 77;", "argument 'a'"),
    "in_struct": ("View view = {a}; view.data[i] = 77;", "argument '(a|out|from)'"),
    "integer": ("*(global int*)((size_t)a + 4 * i) = 77;", "argument '(a|out|from)'"),
    "field": ("((global Entry*)a)[i / 4].values[(i + 3) % 4 % 3] = 77;", "argument 'a'"),
    "component": ("((global int4*)a)[i / 4].w = 77;", "argument 'a'"),
    "arrow": ("((global int4*)a + i / 4)->w = 77 * ((global int4*)a)->y;", "argument 'a'"),
    "vstore": ("vstore2((int2)(14, 77), 0, a + i - 1);", "argument 'a'"),
    "atomic": ("atomic_xchg(&a[i], 77);", "argument 'a'"),
    "result": ("frexp(0x1p76f, a + i);", "argument 'a'"),
    "async": (
        "room[0] = 77; barrier(CLK_LOCAL_MEM_FENCE);"
        "event_t e = async_work_group_copy(a + i, room, 1, 0); wait_group_events(1, &e);",
        "argument 'a'",
    ),
    "room": ("room[i] = 77; barrier(CLK_LOCAL_MEM_FENCE); out[0] = room[15];", "argument 'room'"),
    "tile": ("local int t[4][4]; t[i / 4][i % 4] = 77; out[0] = t[3][3];", "local array 't'"),
    "own": ("int p[16]; put_private(p, i); out[0] = p[15];", "private array 'p'"),
    "punned": ("union { int n[16]; float f[16]; } u; u.f[i] = as_float(77); out[0] = u.n[n];", "private variable 'u'"),
}

# Each gives out[0] for n = 15 and for n = 16, where a[k] is k.
READS = {
    "number": ("out[0] = a[i];", 15, 0),
    "reinterpreted": ("out[0] = as_uint(a[i]);", 15, 0),
    "reinterpreted_part": ("out[0] = as_short2(((global int2*)a)[i / 2].y).x;", 15, 0),
    "lookup": ("out[0] = table[i];", 15, 0),
    "narrow": ("out[0] = sizeof(abs(((global short*)a)[0])) + rotate(((global uchar*)a)[4 * i], (uchar)5);", 227, 2),
    "pair": ("int2 v = vload2(0, a + i - 1); out[0] = 100 * v.x + v.y;", 1415, 1500),
    "across": ("out[0] = ((global Packed*)((global char*)a + 4 * i - 4))->value >> 16;", 3840, 0),
    "whole": ("Entry e = *(global Entry*)(a + i - 3); out[0] = 100 * e.key + e.values[2];", 1215, 1300),
    "copied": (
        "event_t e[2]; e[n % 2] = async_work_group_strided_copy(room, a + i - 4, 3, 2, 0);"
        "wait_group_events(1, &e[n % 2]); out[0] = 100 * room[1] + room[2];",
        1315,
        1400,
    ),
}

OTHERS = {
    "fixed": "int p[4] = {1, 2, 3, 4}; int k = 4; p[k] = 5; out[0] = p[0];",
    "search": "int k = i; while (a[k] != -1) ++k; out[0] = k;",
    "scan": "int k; for (k = i; 99 > a[k]; ++k); out[0] = k;",
    "hop": "for (int k = 16, step; k < 99; k += step) out[0] += step = ((volatile global int*)a)[k + i];",
    "jump": "int k = i; again: if (a[k++] != -1) goto again; out[0] = k;",
    "many": "".join(
        f"room[i] = vload2({k}, a + i).x; barrier(CLK_LOCAL_MEM_FENCE); *out += room[i];" for k in range(8)
    ),
    "optional": "out[0] = n > 0 ? a[0] : 3;",
    "reduce": (
        "int id = get_local_id(0); if (id == 3) a[i] = 1; room[id] = 1;"
        "for (int s = 8; s > 0; s /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (id < s) room[id] += room[id + s]; }"
        "if (id > 0) return; out[0] = room[0];"
    ),
}

# These stay in bounds. With 16 work-items and n = 3, each gives this out[0].
VALID = {
    "early": (
        "int id = get_local_id(0); if (get_group_id(0) >= n) return; room[id] = a[(id + i) % 16];"
        "barrier(CLK_LOCAL_MEM_FENCE); if (id < 2) atomic_add(out, room[id]);",
        7,
    ),
    "handed": (
        "local int t[16]; local int* local cursor; int id = get_local_id(0); if (id == 0) cursor = t;"
        "barrier(CLK_LOCAL_MEM_FENCE); cursor[id] = a[i]; barrier(CLK_LOCAL_MEM_FENCE); atomic_add(out, t[15 - id]);",
        48,
    ),
    "splat": (
        "global int4* v = (global int4*)a; int4 sum = ((int4)v[i].y > 0) + (int4)v->y;"
        "int own[4] = {0}; sum += (int4)own[i]++ + 0 * (int4)vload4(i, a); atomic_add(out, sum.w + own[3]);",
        16,
    ),
    "splat_of_bool": ("bool set[4] = {1, 1, 1, 1}; atomic_add(out, ((int4)set[i]).w == ((int4)set[0]).w);", 16),
    "unchanging": ("atomic_add(out, *moved_purely(a, i));", 48),
    "hidden": (
        '_Pragma("OPENCL FP_CONTRACT OFF") #i Entry Entry = ((global struct_of_entry*)a)[i];'
        "struct { int x, y; } pairs[4] = {{1, 2}}; pairs[i] = pairs[0]; atomic_add(out, Entry.key + pairs[3].y);",
        224,
    ),
}

BODIES = {name: case[0] for name, case in (WRITES | READS | VALID).items()} | OTHERS
SOURCE = HELPERS + "".join(
    f"kernel void {name}(global int* a, global int* out, local int* room, global const int* from, int n)"
    f" {{ {body.replace('#i', 'int i = *from;') if '#i' in body else 'int i = *from; ' + body} }}\n"
    for name, body in BODIES.items()
)


def line_of(text):
    return next(number for number, line in enumerate(SOURCE.splitlines(), 1) if text in line)


class Guards(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.pool = pdlb.Pool()
        cls.addClassCleanup(cls.pool.shutdown)
        cls.device = cls.pool.devices[-1].id
        path = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "cases.cl")
        path.write_text(SOURCE)
        cls.program = pdlb.Program.from_file(path)

    def run_kernel(self, kernel, n, items=1, device=None, null=False):
        a, out = np.arange(16, dtype=np.int32), np.zeros(1, np.int32)
        arguments = [
            None if null else pdlb.inout(a),
            pdlb.inout(out),
            pdlb.local(16, np.int32),
            pdlb.in_(np.int32([n])),
            n,
        ]
        job = pdlb.Job(self.program, device=device or self.device).launch(kernel, items, *arguments, local=items)
        self.pool.submit(job).result()
        return a, out[0]

    def test_a_stray_write_fails_its_job_and_names_the_place(self):
        places = {"helpers": "void put(", "called_kernel": "void other(", "own": "void put_private("}
        for name, (_, described) in WRITES.items():
            with self.subTest(name):
                a, out = self.run_kernel(name, 15)
                self.assertEqual(sorted([a[15], out])[1], 77)
                self.assertEqual(list(a[:15]), list(range(15)))
                line = line_of(places.get(name, f"void {name}("))
                with self.assertRaisesRegex(
                    pdlb.Error, f"kernel '{name}' writes outside {described} at .*cases.cl:{line}, with index"
                ):
                    self.run_kernel(name, 16 if described.count("|") == 0 else 1 << 28)

    def test_the_error_gives_the_index_and_the_size(self):
        for device in self.pool.devices:
            for n in (16, -1, 2_000_000_000):
                with self.assertRaisesRegex(pdlb.Error, f"with index {n}, but buffer '.*' has 16 elements"):
                    self.run_kernel("plain", n, device=device.id)

    def test_a_read_just_outside_gives_zero_and_one_warning(self):
        for name, (_, inside, outside) in READS.items():
            with self.subTest(name), self.assertLogs("pdlb") as log:
                self.assertEqual(self.run_kernel(name, 15)[1], inside)
                self.assertEqual(log.output, [])
                self.assertEqual([self.run_kernel(name, 16)[1] for _ in range(2)], [outside] * 2)
                self.assertEqual(len(log.output), 1)
                place = f"cases.cl:{line_of(f'void {name}(')}"
                self.assertRegex(log.output[0], f"kernel '{name}' reads just past .* at .*{place}")

    def test_a_wild_read_fails(self):
        for name in READS:
            with self.subTest(name), self.assertRaisesRegex(pdlb.Error, "reads outside"):
                self.run_kernel(name, 100_000)

    def test_a_constant_index_is_checked_too(self):
        with self.assertRaisesRegex(pdlb.Error, "private array 'p' .* index 4, but it has 4 elements"):
            self.run_kernel("fixed", 0)

    def test_a_search_that_runs_off_the_end_stops(self):
        for name in ("search", "scan", "jump"):
            with self.assertRaisesRegex(pdlb.Error, "reads outside argument 'a'"):
                self.run_kernel(name, 0)

    def test_a_loop_that_zeros_keep_from_moving_stops(self):
        with self.assertLogs("pdlb"), self.assertRaisesRegex(pdlb.Error, "a million times"):
            self.run_kernel("hop", 0)

    def test_guards_change_no_result(self):
        for name, (_, expected) in VALID.items():
            with self.subTest(name), self.assertNoLogs("pdlb"):
                self.assertEqual(self.run_kernel(name, 3, items=16)[1], expected)

    def test_a_kernel_with_many_checks_reports_through_one_function(self):
        with self.assertLogs("pdlb"):
            self.assertEqual(self.run_kernel("many", 1)[1], sum(range(1, 16, 2)))
        with self.assertRaisesRegex(pdlb.Error, "writes outside argument 'room'"):
            self.run_kernel("many", 16)

    def test_a_large_struct_is_not_copied_to_the_stack(self):
        program = pdlb.Program.from_source(
            "typedef struct { int v[16384]; } Big;"
            "kernel void k(global Big* x, global int* at, global Big* y) { int g = get_global_id(0); y[g] = x[at[g]]; }"
        )
        x = np.arange(256 * 16384, dtype=np.int32).reshape(256, -1)
        y, at = np.zeros_like(x), np.arange(256, dtype=np.int32)[::-1].copy()
        with self.assertNoLogs("pdlb"):
            job = pdlb.Job(program, device=self.device)
            self.pool.submit(job.launch("k", 256, pdlb.in_(x), pdlb.in_(at), pdlb.out(y), local=256)).result()
        np.testing.assert_array_equal(y, x[::-1])

    def test_guards_have_room_on_a_stack_that_private_arrays_nearly_fill(self):
        source = """typedef struct { global const int* at; local int* room; int* own; } View;
        int get(const View* view, int k) { return view->at[k] + view->room[k] + view->own[k % N]; }
        kernel void k(global int* out, global const int* at) {
            local int room[1024];
            int me = get_local_id(0), own[N];
            View view = {at, room, own};
            for (int j = 0; j < N; j++) own[j] = j;
            for (int pass = 0; pass < at[2]; pass++) {
                room[me] = own[at[me] % N];
                barrier(CLK_LOCAL_MEM_FENCE);
                own[pass] += get(&view, at[me]);
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            out[me] = own[at[me] % N];
        }"""
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        if os.environ.get("PDLB_TEST_DRIVER", "pocl") != "pocl" or stack != 8 << 20:
            self.skipTest("it is sized for PoCL's threads, on the usual stack")
        out, at = np.zeros(1024, np.int32), np.arange(1024, dtype=np.int32)
        job = pdlb.Job(pdlb.Program.from_source(source, defines={"N": 2020}), device=self.device)
        self.pool.submit(job.launch("k", 1024, pdlb.out(out), pdlb.in_(at), local=1024)).result()
        self.assertEqual(out[2:].tolist(), at[2:].tolist())

    def test_a_null_pointer_may_be_passed_but_not_read(self):
        self.assertEqual(self.run_kernel("optional", 0, null=True)[1], 3)
        with self.assertRaisesRegex(pdlb.Error, "reads through argument 'a' .* null"):
            self.run_kernel("optional", 1, null=True)

    def test_barriers_are_reached_by_a_work_item_that_has_strayed(self):
        self.assertEqual(self.run_kernel("reduce", 0, items=16)[1], 16)
        with self.assertRaisesRegex(pdlb.Error, "writes outside argument 'a'"):
            self.run_kernel("reduce", 16, items=16)

    def test_a_stray_job_in_a_batch_changes_no_other(self):
        program = pdlb.Program.from_source("kernel void k(global int* a, int n) { a[get_global_id(0) + n] += 1; }")
        arrays = np.ones((400, 256), np.int32)
        futures = [
            self.pool.submit(pdlb.Job(program).launch("k", 256, pdlb.inout(array), 200 * (number % 50 == 7)))
            for number, array in enumerate(arrays)
        ]
        for number, future in enumerate(futures):
            self.assertEqual(future.exception() is not None, number % 50 == 7)
            self.assertEqual(set(arrays[number]), {1 if number % 50 == 7 else 2})

    def test_host_code_does_not_go_on_after_a_stray_write(self):
        program = pdlb.Program.from_source("kernel void k(global int* a) { a[a[0]] = 1; }")
        passed = []
        array = np.int32([5, 0])
        job = pdlb.Job(program).launch("k", 1, pdlb.inout(array)).host(lambda: passed.append(1), pdlb.in_(array))
        with self.assertRaisesRegex(pdlb.Error, "with index 5"):
            self.pool.submit(job).result()
        self.assertEqual(passed, [])

    def test_a_kernel_that_cannot_be_guarded_runs_with_a_warning_and_its_host_code_once(self):
        program = pdlb.Program.from_source(
            "kernel void fine(global int* a) { a[0] += 1; }"
            'kernel void odd(global int* a) { a[a[0] < 0] *= 5; if (0) __asm__(""); }'
        )
        array, seen = np.int32([1]), []
        job = pdlb.Job(program).launch("fine", 1, pdlb.inout(array))
        job.host(lambda: seen.append(array[0]), pdlb.in_(array)).launch("odd", 1, pdlb.inout(array))
        with self.assertLogs("pdlb") as log:
            self.pool.submit(job).result()
        self.assertEqual((array[0], seen), (10, [2]))
        self.assertRegex(log.output[0], "kernel 'odd' runs without guards.*assembly")

    def test_a_kept_buffer_passes_between_the_workers(self):
        program = pdlb.Program.from_source(
            "kernel void fine(global int* a) { a[0] += 1; }"
            'kernel void rare(global int* a) { a[a[0] < 0] *= 5; if (0) __asm__(""); }'
        )
        first = pdlb.Job(program)
        scratch = first.scratch(1, np.int32)
        kept = first.launch("fine", 1, scratch).keep(scratch)
        result = np.zeros(1, np.int32)
        jobs = [first, *(pdlb.Job(program).launch(name, 1, kept) for name in ["rare", "fine"] * 3)]
        with self.assertLogs("pdlb"):
            for future in [self.pool.submit(job) for job in [*jobs, pdlb.Job().copy(kept, pdlb.out(result))]]:
                future.result()
        self.assertEqual(result[0], 156)


if __name__ == "__main__":
    unittest.main()
