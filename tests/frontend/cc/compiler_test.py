"""pdlb-cc on the programs of programs/, as a C compiler, and at run time."""

import ctypes
import json
import os
import platform
import re
import shutil
import unittest
from pathlib import Path

from compiling import PDLB_CC, PROGRAMS, SCALE, CompilerTest


def watches_writes():
    """Whether Linux tells a process here which of its pages have been written."""
    number = {"x86_64": 323, "aarch64": 282}.get(platform.machine())
    if number is None or "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        return False
    user_mode_only = 1
    faults = ctypes.CDLL(None).syscall(number, os.O_CLOEXEC | user_mode_only)
    if faults >= 0:
        os.close(faults)
    return faults >= 0 and tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 7)


class Programs(CompilerTest):
    def check(self, name, ways=("cpu", "split"), both=()):
        """Holds a program to the comments that check.h describes, and returns the ways in which its nests ran."""
        source = PROGRAMS / name
        explained, expected = self.build(source, more=both)
        said = dict(re.findall(r"^\S.*?:(\d+): (.*(?:\n .*)*)", explained, re.MULTILINE))
        marks = {
            str(number): (mark[1], mark[2] or "")
            for number, line in enumerate(source.read_text().splitlines(), 1)
            if (mark := re.search(r"// (pool|checked|unweighed|alone)(?:: (.*))?$", line))
        }
        self.assertEqual(said.keys(), marks.keys(), explained)
        for line, (kind, text) in marks.items():
            self.assertIn("left alone" if kind == "alone" else "can run on the pool", said[line], line)
            self.assertIn("" if kind == "checked" else text, said[line], line)

        taken = set()
        for way in ways:
            nests = self.run_pooled(expected, PDLB_OFFLOAD=way)
            taken |= {each["way"] for each in nests}
            for line, (kind, text) in marks.items():
                reasons = {each["reason"] for each in nests if each["place"] == f"{source}:{line}"}
                self.assertEqual(None in reasons, kind in ("pool", "checked"), (line, way, reasons))
                self.assertEqual(
                    [text in each for each in reasons - {None}], [True] * (kind == "checked"), (line, reasons)
                )
        return taken

    def test_arrays(self):
        self.assertLessEqual({"cpu", "split"}, self.check("arrays.c"))

    def test_indirect_subscripts(self):
        self.check("indirect.c", ["cpu", "split", "worker"])

    def test_helpers(self):
        self.check("helpers.c", ["cpu", "gpu"])

    def test_openmp(self):
        self.check("openmp.c", ["gpu"], ["-fopenmp"])

    def test_a_clause_with_a_name_that_is_not_ascii_is_not_ignored(self):
        source = self.write(
            "greek.c",
            """double a[100000];
            int main(void) {
                double φ = 0;
            #pragma omp parallel for private(φ)
                for (int i = 0; i < 100000; i++) a[i] = φ = i;
                return φ != 0;
            }""",
        )
        self.assertIn("not ASCII", self.compile(source, more=["-fopenmp"]))
        self.call("./pooled", PDLB_OFFLOAD="always")

    def test_an_exit_handler_may_have_a_nest_when_another_nest_exits(self):
        code = """#include <stdio.h>
            #include <stdlib.h>
            long u[1000000];
            void end(void) { for (int i = 0; i < 1000000; i++) u[i] += i % 5; printf("%ld\\n", u[6]); }
            int main(void) {
                atexit(end);
                for (int i = 0; i < 1000000; i++) { u[i] += i % 7; if (u[i] > 5) exit(0); }
            }"""
        _, expected = self.build(self.write("exits.c", code))
        self.assertEqual(self.call("./pooled").stdout, expected)

    @unittest.skipUnless(shutil.which("clang-16"), "it needs Clang")
    def test_a_variable_that_was_unset_gets_its_result_under_clang(self):
        code = """#include <stdio.h>
            long u[20000];
            int main(int count, char** words) {
                int i, j;
                if (count > 1) for (i = 0; i < 100; i++) for (j = 0; j < 100; j++) u[i * 100 + j] += count;
                else for (i = 0; i < 20000; i++) { j = i % 7; u[i] -= j; }
                printf("%d\\n", i + j);
            }"""
        _, expected = self.build(self.write("unset.c", code), "--cc=clang-16")
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="cpu")], ["cpu"])

    def test_a_logical_reduction_with_no_passes_leaves_what_the_host_compiler_does(self):
        code = """#include <stdio.h>
            #include "check.h"
            int a[9];
            int main(void) {
                int n = unknown(0), all = unknown(5);
            #pragma omp parallel for reduction(&& : all)
                for (int i = 0; i < n; i++) all = all && a[i];
                printf("%d\\n", all);
            }"""
        explained, expected = self.build(self.write("none.c", code), more=["-fopenmp"])
        self.assertIn("'all' is worked out in parts", explained)
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="gpu")], ["original"])

    def test_a_loop_may_end_in_a_digraph(self):
        code = "int a[99999]; int main() { for (int i = 0; i < 99999; i++) <% a[i] = i; %> a[3]++; return a[3] - 4; }"
        self.assertIn("can run", self.compile(self.write("digraph.c", code)))
        self.call("./pooled", PDLB_OFFLOAD="always")

    def test_loops_inside_a_larger_parallel_region(self):
        self.check("teams.c", ["gpu", "worker"], ["-fopenmp"])

    def test_casts_picked_pointers_and_searches(self):
        self.check("pointers.c", ["cpu", "gpu", "split"])

    def test_unions_and_addresses(self):
        self.check("addresses.c", ["cpu", "gpu"])

    def test_orders(self):
        self.assertEqual({"cpu", "gpu"}, self.check("orders.c", ["cpu", "gpu"]))

    def test_arithmetic(self):
        self.check("arithmetic.c")

    def test_hazards(self):
        self.check("hazards.c", ["gpu", "worker"])

    def test_faults(self):
        self.check("faults.c", ["cpu", "gpu", "split", "worker"])

    def test_signals_random_numbers_threads_and_forks(self):
        self.check("process.c", ["cpu", "gpu", "worker"])

    def test_an_input_stays_on_the_gpu_until_it_changes(self):
        _, expected = self.build(PROGRAMS / "kept.c")
        for way in ["gpu", "worker"]:
            config = self.write("gpu.json", '{"devices": ["gpu"]}')
            nests = self.run_pooled(expected, PDLB_OFFLOAD=way, PDLB_CONFIG=config)
            self.assertEqual({each["way"] for each in nests}, {"gpu"})
            # By the fourth call, it keeps the 1 MiB of values and the 0.5 MiB of subscripts.
            kept = [each["kept_bytes"] / 2**20 for each in nests]
            self.assertEqual(kept[4:10], [1.5, 1.5, 0.5, 0.5, 0.5, 1.5] if watches_writes() else [0] * 6)

    def test_refusals(self):
        self.check("refusals.c", ["always"])
        self.assertNotIn("libpdlb", self.call("ldd", "pooled").stdout)

    def test_sums_are_reordered_on_request(self):
        text = SCALE.replace("a[i] = a[i] * 3 + i", "sum += a[i] * a[i]").replace("double* a", "double sum = 1, *a")
        source = self.write(
            "sum.c", text.replace('show("a", a, n * sizeof *a)', 'show_near("sum", (double[]){sum}, 1)')
        )
        explained, expected = self.build(source, "--reorder-sums")
        self.assertIn("'sum' is worked out in parts", explained)
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="gpu")], ["gpu"])

    def test_approximate_functions_need_fast_math(self):
        text = SCALE.replace("a[i] * 3 + i", "exp(-a[i]) * erfc(log(a[i])) + fabs(sin(i))")
        source = self.write(
            "math.c", "#include <math.h>\n" + text.replace('show("a", a, n * sizeof *a)', 'show_near("a", a, n)')
        )
        self.assertIn("-ffast-math allows that", self.build(source, "-Ofast", "-fno-fast-math")[0])
        _, expected = self.build(source, "-ffast-math")
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="gpu")], ["gpu"])

    @unittest.skipUnless(platform.machine() == "x86_64", "its options are those of x86")
    def test_a_nest_that_the_host_might_round_otherwise_is_left_alone(self):
        self.write("scale.c", SCALE)
        self.write("marked.c", SCALE.replace("int main", '__attribute__((target("fma"))) int main'))
        self.write("tuned.c", '#pragma GCC optimize("Ofast")\n' + SCALE)
        for options, text in [
            ("scale.c -march=haswell", "add -ffp-contract=off"),
            ("marked.c", "add -ffp-contract=off"),
            ("tuned.c", "changes its arithmetic"),
            ("scale.c -freciprocal-math", "only a part of -ffast-math"),
            ("scale.c -mfpmath=387", "more bits"),
            ("scale.c -mfma -ffp-contract=off", "can run on the pool"),
            ("scale.c -ffp-contract=fast", "can run on the pool"),
        ]:
            said = self.call(PDLB_CC, "--explain", "--emit", "-I", PROGRAMS, "-c", *options.split()).stdout
            self.assertIn(text, said, options)
        self.assertIn("FP_CONTRACT OFF", (self.folder / "scale.pdlb.cl").read_text())


class AsACompiler(CompilerTest):
    def test_objects_libraries_and_dependency_files(self):
        self.write("my scale.c", SCALE.replace("100000", "COUNT"))
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2", "-g", f"-I{PROGRAMS}"]
        self.call(PDLB_CC, *strict, "-D", "COUNT=100000", "-MMD", "-c", "my scale.c", PROGRAMS / "check.c")
        self.assertIn("check.h", (self.folder / "my scale.d").read_text())
        self.call("ar", "rc", "libcheck.a", "check.o")
        self.call(PDLB_CC, "-r", "my scale.o", "-o", "joined.o")
        self.call(PDLB_CC, "joined.o", "-L.", "-lcheck", "-o", "pooled")
        nests = self.run_pooled(self.call("./pooled", PDLB_OFFLOAD="never").stdout, PDLB_OFFLOAD="cpu")
        self.assertEqual([(each["place"], each["way"]) for each in nests], [("my scale.c:6", "cpu")])

    def test_old_c_and_windows_files(self):
        text = SCALE.replace("double* a", "int i; double* a").replace("for (int i", "for (i")
        (self.folder / "old.c").write_bytes(b"\xef\xbb\xbf/* Gr\xf6\xdfe */" + text.replace("\n", "\r\n").encode())
        explained, _ = self.build("old.c", "-std=c89")
        self.assertIn("old.c:6: can run on the pool", explained)

    def test_messages_are_the_plain_compilers(self):
        self.write("bad.c", "void f(int n, double* a) {\n for (int i = 0; i < n; i++) a[i] = missing;\n}\n")
        self.write("odd.c", "void f(int n, double* a) {\n int idle;\n for (int i = 0; i < n; i++) a[i] = 0;\n}\n")
        for name, status in [("bad.c", 1), ("odd.c", 0), ("absent.c", 1)]:
            plain, own = (self.call(each, "-Wall", "-c", name, status=status).stderr for each in ["cc", PDLB_CC])
            self.assertEqual(own, plain)
            self.assertIn(name, own)

    def test_past_its_time_a_nest_is_left_alone(self):
        explained, expected = self.build(self.write("scale.c", SCALE), "--analysis-seconds=0")
        self.assertIn("scale.c:6: left alone: its analysis would take this file past", explained)
        self.assertEqual(self.run_pooled(expected, PDLB_OFFLOAD="always"), [])
        refused = self.call(PDLB_CC, "--analysis-seconds=soon", "-c", "scale.c", status=2)
        self.assertIn("needs a number of seconds", refused.stderr)

    def test_a_small_function_with_a_nest_is_still_inlined_and_exported(self):
        self.write(
            "small.c",
            "void add(int n, double* a, double* b) { for (int i = 0; i < n; i++) a[i] += b[i]; }\n"
            "void fixed(double* a, double* b) { add(3, a, b); }\n"
            "void any(int n, double* a, double* b) { add(n, a, b), add(n, b, a); }\n",
        )
        for standard in ["-std=gnu99", "-std=gnu99 -fgnu89-inline"]:
            assembly = self.call(
                PDLB_CC, *standard.split(), "--analysis-seconds=300", "-S", "small.c", "-o", "-"
            ).stdout
            bodies = dict(re.findall(r"^(\w+):$(.*?)\.cfi_endproc", assembly, re.MULTILINE | re.DOTALL))
            self.assertRegex(assembly, r"\.globa?l\s+add\n")
            self.assertIn("pdlb_nest_least_ns", bodies["any"])
            self.assertNotIn("pdlb_nest", bodies["fixed"])

    def test_an_address_that_is_only_lent_to_a_function_stays_unknown_to_the_library(self):
        """Otherwise the host's compiler could no longer prove the arrays distinct, and would not vectorize."""
        self.write(
            "lent.c",
            "static void advance(double** p) { *p += 1; }\n"
            "static void keep(double** p) { extern double** kept; kept = p; }\n"
            "void f(int n, double* a, double* b) { advance(&a), advance((double**)&a), keep(&b);\n"
            "    for (int i = 0; i < n; i++) a[i] = b[i]; }\n",
        )
        self.call(PDLB_CC, "--analysis-seconds=300", "--emit", "-c", "lent.c")
        self.assertEqual(re.findall(r"\(void\*\)&(\w+)", (self.folder / "lent.pdlb.h").read_text()), ["b"])

    def test_emit_keeps_the_source(self):
        self.build(self.write("scale.c", SCALE), "--emit=kept")
        self.assertIn("kernel void gpu_0", (self.folder / "kept/scale.pdlb.cl").read_text())
        self.assertIn("pdlb_nest_launch", (self.folder / "kept/scale.pdlb.h").read_text())
        self.call("cc", "-c", "kept/scale.pdlb.i")

    def test_an_option_that_kernels_cannot_follow(self):
        explained, _ = self.build(self.write("scale.c", SCALE), "-ftrapv")
        self.assertIn("left alone: a kernel cannot follow '-ftrapv'", explained)


class AtRunTime(CompilerTest):
    def setUp(self):
        super().setUp()
        _, self.expected = self.build(self.write("scale.c", SCALE))

    def ways(self, **variables):
        return [each["way"] for each in self.run_pooled(self.expected, **variables)]

    def test_a_small_problem_opens_no_driver_and_stores_nothing(self):
        loaded = self.call("./pooled", LD_DEBUG="libs").stderr
        self.assertIn("libpdlb", loaded)
        self.assertNotIn("pocl", loaded)
        self.assertFalse((self.folder / "home").exists())

    def test_a_filter_is_estimated_by_its_own_width_and_not_the_pictures(self):
        loops = """const int reach = unknown(1);
    double* b = filled(n);
    for (int i = 0; i < n; i++)
        for (int k = -reach; k <= reach; k++)
            if (i + k >= 0 && i + k < n) a[i] += b[i + k];"""
        text = SCALE.replace("for (int i = 0; i < n; i++) a[i] = a[i] * 3 + i;", loops)
        _, self.expected = self.build(self.write("filter.c", text))
        self.assertEqual(self.ways(), ["original"])

    def test_with_no_device_the_loops_run(self):
        (self.folder / "none").mkdir()
        self.assertEqual(self.ways(PDLB_OFFLOAD="always", OCL_ICD_VENDORS="none", OCL_ICD_FILENAMES=""), ["original"])

    def test_a_file_restricts_the_devices(self):
        for devices, way in [(["gpu0"], "gpu"), (["cpu"], "cpu"), ([], "original")]:
            config = self.write("config.json", json.dumps({"version": 1, "devices": devices}))
            self.assertEqual(self.ways(PDLB_OFFLOAD="always", PDLB_CONFIG=config), [way])

    def test_bad_settings_are_named_and_the_program_still_runs(self):
        for text, message in [
            ('{"device": ["cpu"]}', "config.json:1:2"),
            ('{"devices": ["tpu"]}', "tpu"),
            ("{", "config.json:1"),
        ]:
            done = self.call("./pooled", PDLB_OFFLOAD="always", PDLB_CONFIG=self.write("config.json", text))
            self.assertIn(message, done.stderr)
            self.assertEqual(done.stdout, self.expected)

    def test_the_load_does_not_replace_the_configuration(self):
        done = self.call(
            "./pooled", PDLB_OFFLOAD="always", PDLB_CONFIG=self.write("c.json", "{}"), PDLB_LOAD="./c.json"
        )
        self.assertIn("name another file", done.stderr)
        self.assertEqual((self.folder / "c.json").read_text(), "{}")

    def test_the_load_is_shown_or_saved(self):
        self.assertRegex(
            self.call("./pooled", PDLB_OFFLOAD="split", PDLB_LOAD="live").stderr, r"cpu0 +\d+% +gpu0 +\d+%"
        )
        self.call("./pooled", PDLB_OFFLOAD="gpu", PDLB_LOAD="saved.json")
        saved = json.loads((self.folder / "saved.json").read_text())
        self.assertEqual({each["id"]: each["busy_s"] > 0 for each in saved["devices"]}, {"cpu0": False, "gpu0": True})

    def test_the_live_load_comes_each_second_and_a_full_stream_is_harmless(self):
        source = "#include <unistd.h>\n" + SCALE.replace("return 0;", "sleep(2);\n    return 0;")
        _, expected = self.build(self.write("slow.c", source))
        variables = {"PDLB_OFFLOAD": "gpu", "PDLB_LOAD": "live"}
        self.assertRegex(self.call("./pooled", **variables).stderr, r"pdlb: +[\d.]+ s  cpu0 +0%  gpu0 +\d+%")
        self.assertEqual(self.call("sh", "-c", "./pooled 2>/dev/full", **variables).stdout, expected)


if __name__ == "__main__":
    unittest.main()
