"""What is analysed is what runs, and no job reaches another. These tests hold on any driver."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from each_device import OnEachDevice

import pdlb
from pool_environment import setUpModule  # noqa: F401

RUN = Path(os.environ["PDLB_BINARY_DIR"], "bin", "pdlb-run")


class ArgumentTypes(OnEachDevice):
    SOURCE = """
    typedef float real;
    typedef int2 pair;
    typedef struct { uchar kind; float weight; } Item;
    typedef struct { float x; int n; } Mixed;
    typedef struct { float x, y; } Point;
    kernel void scale(global real* o, real v, pair p) { o[0] = v * p.y; }
    kernel void weigh(global float* o, global Item* items) { o[0] = items[1].weight; }
    kernel void mixed(global float* o, global Mixed* m) { o[0] = m->n; }
    kernel void point(global float* o, global Point* p) { o[0] = p->y; }
    kernel void rows(global float* o, global float (*rows)[2]) { o[0] = rows[1][0]; }
    kernel void both(global float* o, global float* a, global int* b) { o[0] = a[0] + (b[0] == 0x40400000); }
    """
    UNPROVEN = "#if __has_attribute(aligned)\n#endif\n" + SOURCE

    def value(self, source, kernel, *arguments, dtype=np.float32):
        result = np.zeros(1, dtype)
        self.launch(source, 1, pdlb.out(result), *arguments, device=self.devices[-1], kernel=kernel)
        return result[0]

    def test_typedefs_are_resolved_with_no_proof(self):
        for number in (3.0, np.int32(3)):
            self.assertEqual(self.value(self.UNPROVEN, "scale", number, (1, 2)), 6)
        with self.assertRaisesRegex(pdlb.Error, "points to float.*holds double"):
            self.value(self.UNPROVEN, "scale", 3, (1, 2), dtype=np.float64)
        self.assertEqual(self.value(self.UNPROVEN, "rows", pdlb.in_(np.arange(4, dtype=np.float32))), 2)

    def test_structs_are_measured_with_no_proof(self):
        fields = [("kind", "u1"), ("weight", "f4")]
        items = np.array([(1, 2), (3, 4)], np.dtype(fields, align=True))
        self.assertEqual(self.value(self.UNPROVEN, "weigh", pdlb.in_(items)), 4)
        with self.assertRaisesRegex(pdlb.Error, "8 bytes.*5 bytes"):
            self.value(self.UNPROVEN, "weigh", pdlb.in_(np.zeros(8, fields)))
        with self.assertRaisesRegex(pdlb.Error, "fields of Point are not known"):
            self.value(self.UNPROVEN, "point", pdlb.in_(np.zeros(2)))

    def test_numbers_must_be_like_all_fields_of_a_struct(self):
        self.assertEqual(self.value(self.SOURCE, "point", pdlb.in_(np.float32([3, 4]))), 4)
        self.assertEqual(self.value(self.SOURCE, "mixed", pdlb.in_(np.int32([3, 4]).view(np.uint8))), 4)
        for kernel, dtype in (("mixed", np.float32), ("mixed", np.uint32), ("point", np.uint32)):
            with self.assertRaisesRegex(pdlb.Error, "type of all the fields"):
                self.value(self.SOURCE, kernel, pdlb.in_(np.array([3, 4], dtype)))

    def test_memory_given_as_two_types_is_checked_as_each(self):
        a = np.float32([3, 4])
        self.assertEqual(self.value(self.SOURCE, "both", pdlb.in_(a), pdlb.in_(a.view("i4"))), 4)
        with self.assertRaisesRegex(pdlb.Error, "points to int.*holds long"):
            self.value(self.SOURCE, "both", pdlb.in_(a), pdlb.in_(a.view("i8")))

    def test_an_option_undefines_a_macro(self):
        source = "kernel void k(global float* o) {\n#if !defined A && !defined B && C\no[0] = 5;\n#endif\n}"
        self.assertEqual(self.value(pdlb.Program.from_source(source, options="-DA -DB -UA -U B -UC -DC"), "k"), 5)


class DeviceMacros(OnEachDevice):
    CONDITIONS = (
        "defined(cl_khr_fp16)",
        "defined(cl_khr_fp64)",
        "__OPENCL_C_VERSION__ >= 200",
        "POCL_DEVICE_ADDRESS_BITS > 0",
        "defined(__SPIR__)",
    )

    def test_types_and_writes_are_those_of_the_device(self):
        source = ""
        for number, condition in enumerate(self.CONDITIONS):
            source += f"""
            #if {condition}
            kernel void k{number}(global long* o, global int* a, long v) {{ a[0] = 9; o[0] = v; o[1] = 1; }}
            #else
            kernel void k{number}(global long* o, global int* a, float v) {{ a[1] = 9; o[0] = v; o[1] = 0; }}
            #endif
            """
        for device in self.devices:
            for number in range(len(self.CONDITIONS)):
                result, given = np.full(2, 7, np.int64), np.zeros(1024, np.int32)
                self.launch(source, 1, pdlb.out(result), pdlb.in_(given), -5, device=device, kernel=f"k{number}")
                self.assertEqual(result[0], -5)
                self.assertFalse(given.any())

    def test_an_input_that_only_the_driver_sees_written_is_kept(self):
        sources = [
            "kernel void k(global int* a) { if (__OPENCL_C_VERSION__ != 120 || __OPENCL_VERSION__ != 300) a[0] = 9; }",
            "kernel void k(global const int* a) {\n#if !__has_builtin(no_such)\n((global int*)a)[0] = 9;\n#endif\n}",
        ]
        for device in self.devices:
            for source in sources:
                given = np.zeros(1024, np.int32)
                self.launch(source, 1, pdlb.in_(given), device=device)
                self.assertFalse(given.any())

    def test_doubles_give_way_to_floats_where_the_device_has_none(self):
        source = """
        #ifdef cl_khr_fp64
        typedef double wide;
        #else
        typedef float wide;
        #endif
        kernel void k(global float* o, wide v) { o[0] = sqrt(v); }"""
        for device in self.devices:
            result = np.zeros(1, np.float32)
            self.launch(source, 1, pdlb.out(result), 16, device=device)
            self.assertAlmostEqual(result[0], 4, places=5)

    def test_a_kernel_may_have_the_name_of_a_built_in_function(self):
        for device in self.devices:
            result = np.zeros(1, np.int32)
            self.launch("kernel void mix(global int* o) { *o = 3; }", 1, pdlb.out(result), device=device, kernel="mix")
            self.assertEqual(result[0], 3)

    def test_a_kernel_that_sees_its_group_gets_the_same_on_every_device(self):
        for device in self.devices:
            sizes = np.zeros(1000, np.int32)
            source = "kernel void k(global int* o) { o[get_global_id(0)] = get_local_size(0); }"
            self.launch(source, 1000, pdlb.out(sizes), device=device)
            self.assertEqual(set(sizes), {250})


class Outputs(OnEachDevice):
    SOURCE = """
    kernel void spoil(global int* o) { o[get_global_id(0)] = 666; }
    kernel void line(global int* o, int n) { int i = get_global_id(0); if (i < n) o[i] = 1; }
    kernel void sum(global int* o, int n) { int i = get_global_id(0); if (i >= n) return; o[i] += 1; }
    kernel void odd(global int* o, int n) { int i = get_global_id(0); if (i < n && i % 2) o[i] = 1; }
    kernel void low(global int* o, int n) { o[(uchar)get_global_id(0)] = 1; }
    kernel void lane(global int4* o, int n) { o[get_global_id(0)].y = 1; }
    kernel void above(global int* o, int n) { int i = get_global_id(0); if (i <= n) return; o[i] = 1; }
    kernel void byte(global int* o, int n) { *(global char*)&o[get_global_id(0)] = 1; }
    kernel void next(global int* a, global int* o) { o[get_global_id(0)] = a[get_global_id(0)] + 1; }
    kernel void both(global int* o, int n, int m) {
        int x = get_global_id(0), y = get_global_id(1);
        if (n < m) { o[y * n + x] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); } else o[y * m + x] = 1;
    }
    kernel void rows(global int* o, int n) { int x = get_global_id(0), y = get_global_id(1); o[y * n + x] = 1; }
    """

    def test_what_a_kernel_leaves_unwritten_keeps_the_callers_values(self):
        index = np.arange(1024)
        cases = [
            ("line", 1024, 1024, {}, index >= 0),
            ("line", 1024, 1000, {}, index < 1000),
            ("line", 1024, -1, {}, index < 0),
            ("line", 512, 1024, {}, index < 512),
            ("line", 1024, 1024, {"offset": 4}, index >= 4),
            ("odd", 1024, 1024, {}, index % 2 == 1),
            ("above", 1024, 1024, {}, index < 0),
            ("byte", 1024, 0, {}, index >= 0),
            ("low", 1024, 0, {}, index < 256),
            ("lane", 256, 0, {}, index % 4 == 1),
            ("rows", (32, 32), 32, {}, index >= 0),
            ("rows", (30, 32), 32, {}, index % 32 < 30),
            ("rows", (24, 26), 40, {}, index % 40 < 24),
            ("rows", (32, 31), 32, {}, index < 992),
        ]
        for device in self.devices:
            for kernel, size, number, options, written in [*cases, ("sum", 1024, 1024, {}, None)]:
                for shift in (0, 1):  # A CPU device copies memory that is not aligned for the kernel.
                    spoiled = np.zeros(1024, np.int32)
                    self.launch(self.SOURCE, 1024, pdlb.out(spoiled), device=device, kernel="spoil")
                    result = np.full(1025, 5, np.int32)[shift:][:1024]
                    self.launch(self.SOURCE, size, pdlb.out(result), number, device=device, kernel=kernel, **options)
                    expected = 6 if written is None else np.where(written, 1, 5)
                    np.testing.assert_array_equal(result, expected, f"{kernel} {size} {number} on {device}")

    def test_an_output_that_is_read_by_another_name_or_has_two_row_lengths_is_uploaded(self):
        for device in self.devices:
            result = np.full(1024, 5, np.int32)
            self.launch(self.SOURCE, 1024, pdlb.out(result), pdlb.out(result), device=device, kernel="next")
            np.testing.assert_array_equal(result, 6)
            for lengths in [(0, 32), (32, 0)]:
                result = np.full(1024, 7, np.int32)
                self.launch(self.SOURCE, (32, 32), pdlb.out(result), *lengths, device=device, kernel="both")
                np.testing.assert_array_equal(result, [1] * 32 + [7] * 992)

    def test_a_partial_fill_keeps_the_rest(self):
        for device in self.devices:
            result, ones = np.full(64, 5, np.int32), np.ones(64, np.int32)
            job = pdlb.Job(pdlb.Program.from_source(self.SOURCE), device=device)
            job.launch("line", 8, pdlb.out(result), 8).copy(pdlb.out(result), pdlb.out(ones))
            self.pool.submit(job).result()
            self.assertEqual(list(ones), [1] * 8 + [5] * 56)


class Variables(OnEachDevice):
    def test_each_job_starts_from_the_initial_values(self):
        sources = [
            "global int calls = 10; int next(void) { return ++calls; }",
            "int next(void) { static global int calls = 10; return ++calls; }",
            "#if !__has_builtin(no_such)\nglobal int calls = 10;\n#endif\nint next(void) { return ++calls; }",
        ]
        for device in self.devices:
            for source in sources:
                text = source + "kernel void k(global int* o) { *o = next(); }"
                program = pdlb.Program.from_source(text, options="-cl-std=CL2.0")
                for _ in range(2):
                    result = np.zeros(1, np.int32)
                    job = pdlb.Job(program, device=device).launch("k", 1, pdlb.out(result))
                    error = self.pool.submit(job.launch("k", 1, pdlb.out(result))).exception()
                    if error and "does not compile" in str(error):
                        self.skipTest("the driver has no program-scope variables")
                    self.assertEqual((error, result[0]), (None, 12))

    def test_launches_of_a_job_share_them_or_are_refused(self):
        source = """global int calls;
        kernel void count(global int* o) { if (get_global_id(0) == 0) *o = ++calls; }
        kernel void report(global int* o) { *o = calls + 1; }
        kernel void apart(global int* o) { *o += 1; }"""
        program = pdlb.Program.from_source(source, options="-cl-std=CL2.0")
        for device in self.devices:
            for kernel, size in ("report", 1), ("count", 4), ("apart", 1):
                result = np.zeros(1, np.int32)
                job = pdlb.Job(program, device=device).launch("count", 1, pdlb.out(result))
                error = self.pool.submit(job.launch(kernel, size, pdlb.inout(result), local=size)).exception()
                if error and "does not compile" in str(error):
                    self.skipTest("the driver has no program-scope variables")
                is_refused = kernel != "apart" and "does not share program-scope variables" in str(error)
                self.assertEqual(result[0], 0 if is_refused else 2, error)


class Programs(OnEachDevice):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def program(self, lines, **options):
        source = lines + "\nkernel void k(global int* o) { *o = VALUE; }"
        return pdlb.Program.from_source(source, include=self.folder, **options)

    def value_of(self, program):
        result = np.zeros(1, np.int32)
        self.launch(program, 1, pdlb.out(result), device="")
        return result[0]

    def test_a_program_keeps_the_headers_that_it_was_made_with(self):
        (self.folder / "outer.h").write_text('#include "value.h"\n')
        ways = ['#define NAME "outer.h"\n#include NAME', '#if __has_include("value.h")\n#include "value.h"\n#endif']
        programs = []
        for value in 1, 2:
            (self.folder / "value.h").write_text(f"#pragma once\n#define VALUE {value}\n")
            programs += [self.program(lines) for lines in ways]
        self.assertEqual([self.value_of(program) for program in programs], [1, 1, 2, 2])

    def test_equal_headers_in_two_folders_each_include_their_own_neighbours(self):
        for name, value in ("a", 1), ("b", 2):
            (self.folder / name).mkdir()
            (self.folder / name / "all.h").write_text('#pragma once\n#include "own.h"\n')
            (self.folder / name / "own.h").write_text(f"#undef VALUE\n#define VALUE {value}\n")
        self.assertEqual(self.value_of(self.program('#include "a/all.h"\n#include "b/all.h"\n#include "a/all.h"')), 2)

    def test_numpys_booleans_define_numbers(self):
        lines = "#if ON\n#define VALUE 1\n#else\n#define VALUE 2\n#endif"
        self.assertEqual(self.value_of(self.program(lines, defines={"ON": np.True_})), 1)


class Structs(OnEachDevice):
    def second_field(self, fields, dtype):
        source = f"""typedef struct {{ int first; {fields} }} S;
        kernel void k(global int* o, global const S* s) {{ *o = s->pad_x; }}"""
        given, result = np.zeros(1, np.dtype([("first", "i4"), *dtype], align=True)), np.zeros(1, np.int32)
        given["pad_x"] = 7
        self.launch(source, 1, pdlb.out(result), pdlb.in_(given), device="")
        return result[0]

    def test_a_field_that_is_used_is_checked_whatever_stands_beside_it(self):
        for field, dtype in [
            ("bool on;", ("on", "?")),
            ("union { int i; float f; } u;", ("u", "f4")),
            ("global int* next;", ("next", "u8")),
            ("int pad_y;", ("pad_y", "u1", 4)),
        ]:
            with self.subTest(field):
                fields = "int pad_x; " + field
                self.assertEqual(self.second_field(fields, [("pad_x", "i4"), dtype]), 7)
                for wrong in [("pad_x", "f4"), dtype], [dtype, ("pad_x", "i4")]:
                    self.assertRaisesRegex(pdlb.JobError, "int pad_x at 4", self.second_field, fields, wrong)

    def test_booleans_take_no_wider_numbers(self):
        source, result = "kernel void k(global int* o, global bool* b) { *o = b[1]; }", np.zeros(1, np.int32)
        self.launch(source, 1, pdlb.out(result), pdlb.in_(np.ones(2, bool)), device="")
        self.assertEqual(result[0], 1)
        with self.assertRaisesRegex(pdlb.JobError, "the buffer holds long"):
            self.launch(source, 1, pdlb.out(result), pdlb.in_(np.ones(2, np.int64)), device="")


class Parts(unittest.TestCase):
    def test_a_kernel_with_local_memory_may_change_its_struct(self):
        program = pdlb.Program.from_source("""typedef struct { int v[2]; } Pair;
            kernel void k(global int* o, Pair pair) {
                local int room[64];
                int i = get_global_id(0);
                room[i % 64] = pair.v[i & 1] += i;
                barrier(CLK_LOCAL_MEM_FENCE);
                o[i] = room[i % 64];
            }""")
        array = np.zeros(1 << 14, np.int32)
        with pdlb.Pool(memory_bytes=array.nbytes // 2) as pool:
            new = pdlb.out(array)
            pool.submit(pdlb.Job(program).launch("k", array.size, new, bytes(8), local=64).split(0, new)).result()
        np.testing.assert_array_equal(array, np.arange(array.size))

    def test_a_job_that_overwrites_its_shared_input_stays_whole(self):
        program = pdlb.Program.from_source("""kernel void k(global const int* old, global int* o) {
            int i = get_global_id(0); o[i] = i > 0 ? old[i - 1] : -1; }""")
        array = np.arange(1 << 18, dtype=np.int32)
        with pdlb.Pool(memory_bytes=array.nbytes * 3 // 2) as pool:
            old, new = pdlb.shared(array), pdlb.out(array)
            job = pdlb.Job(program).launch("k", array.size, old, new).split(0, new).split(0, old, halo=1)
            self.assertRaisesRegex(pdlb.JobError, "memory", pool.submit(job).result)
        np.testing.assert_array_equal(array, np.arange(array.size))


class Commands(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def run_jobs(self, jobs, *options):
        self.write("jobs.json", json.dumps(jobs))
        command = [RUN, "jobs.json", "--report", "report.json", *options]
        self.stderr = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False).stderr
        return json.loads((self.folder / "report.json").read_text())["jobs"]

    def value_of(self, source, *options, **keys):
        buffers = {"o": {"type": "int", "shape": [1], "report": True}}
        job = {"source": source, "kernel": "k", "global": [1], "args": ["o"], "buffers": buffers, **keys}
        (self.job,) = self.run_jobs([job], *options)
        self.assertIn(self.job["status"], ("done", "resumed"), self.stderr)
        return self.job["values"]["o"][0]


class Includes(Commands):
    KERNEL = "\nkernel void k(global int* o) { *o = VALUE; }\n"

    def test_resume_follows_a_header_however_it_is_found(self):
        ways = [
            ('#include "shared/value.h"', "shared/value.h"),
            ('#define NAME "value.h"\n#include NAME', "my kernels/value.h"),
            ("#define QUOTE(x) #x\n#include QUOTE(value.h)", "my kernels/value.h"),
            ('#if __has_include("value.h")\n#include "value.h"\n#endif', "my kernels/value.h"),
        ]
        for lines, header in ways:
            with self.subTest(lines):
                self.write("my kernels/k.cl", lines + self.KERNEL)
                self.write(header, b"\xef\xbb\xbf#pragma once\r\n#define VALUE 2 // caf\xe9\r\n")
                self.assertEqual(self.value_of("my kernels/k.cl"), 2)
                self.assertEqual(self.value_of("my kernels/k.cl", "--resume"), 2)
                self.assertEqual(self.job["status"], "resumed")
                self.write(header, "#define VALUE 3")
                self.assertEqual(self.value_of("my kernels/k.cl", "--resume"), 3)

    def test_resume_notices_a_header_that_has_appeared(self):
        self.write("k.cl", '#if __has_include("v.h")\n#include "v.h"\n#else\n#define VALUE 1\n#endif' + self.KERNEL)
        self.assertEqual(self.value_of("k.cl"), 1)
        self.write("v.h", "#define VALUE 2")
        self.assertEqual(self.value_of("k.cl", "--resume"), 2)

    def test_a_header_may_include_itself(self):
        self.write("twice.h", '#ifdef AGAIN\n#define VALUE 2\n#else\n#define AGAIN\n#include "twice.h"\n#endif\n')
        self.write("k.cl", '#include "twice.h"' + self.KERNEL)
        self.assertEqual(self.value_of("k.cl"), 2)

    def test_lines_keep_their_numbers(self):
        self.write("long.h", "\n" * 50)
        for include in ('"long.h"', "NAME"):
            lines = f'#define NAME "long.h"\n#ifdef ABSENT\n#include "long.h"\n#endif\n#include {include}\n'
            self.write("k.cl", lines + "kernel void k(global int* o) { *o = __LINE__; }")
            self.assertEqual(self.value_of("k.cl"), 6)


class SharedInputs(Commands):
    def test_a_launch_that_depends_on_data_cannot_spoil_a_read_only_buffer(self):
        code = """kernel void set(global int* t, int v) { t[get_global_id(0)] = v; }
                  kernel void get(global int* t, global int* o) { o[get_global_id(0)] = t[get_global_id(0)]; }"""
        table = {"type": "int", "values": [5, 6, 7], "readonly": True}
        jobs = []
        with pdlb.Pool() as pool:
            devices = [device.id for device in pool.devices]
        for device in devices:
            common = {"code": code, "global": [3], "device": device}
            writer = {"t": table, "v": {"type": "int", "values": [-1]}}
            reader = {"t": table, "o": {"type": "int", "shape": [3], "report": True}}
            name = f"set on {device}"
            jobs.append({**common, "name": name, "kernel": "set", "args": ["t", "v[0]"], "buffers": writer})
            jobs.append({**common, "after": name, "kernel": "get", "args": ["t", "o"], "buffers": reader})
        for reader in self.run_jobs(jobs)[1::2]:
            self.assertEqual(reader["values"]["o"], [5, 6, 7])


class SubGroups(Commands):
    def test_a_required_size_holds_in_parts_and_in_batches(self):
        code = """
        #ifdef cl_intel_required_subgroup_size
        __attribute__((intel_reqd_sub_group_size(4)))
        kernel void k(global int* o) { o[get_global_id(0)] = get_sub_group_size(); }
        #else
        __attribute__((reqd_work_group_size(64, 1, 1)))
        kernel void k(global int* o) { o[get_global_id(0)] = get_local_size(0) / 16; }
        #endif"""

        def job(size, **keys):
            buffers = {"o": {"type": "int", "shape": [size], "expect": {"values": [4] * size}}}
            return {"code": code, "kernel": "k", "global": [size], "args": ["o"], "buffers": buffers, **keys}

        # Devices whose compilers see different kernels cannot share a job.
        one_driver = ["--devices", "cpu"] if "PDLB_TEST_REAL_GPU" in os.environ else []
        (whole,) = self.run_jobs([job(16384, split={"buffers": ["o"]})], "--memory", "48K", *one_driver)
        self.assertEqual(whole["status"], "done", self.stderr)
        self.assertGreater(len(whole["parts"]), 1)
        many = self.run_jobs([job(64, sweep={"i": {"to": 8000}})])
        self.assertEqual({each["status"] for each in many}, {"done"}, self.stderr)


if __name__ == "__main__":
    unittest.main()
