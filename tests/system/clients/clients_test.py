"""Other people's OpenCL programs give the same output through pdlb's shared route as on PoCL itself."""

import os
import random
import unittest
from concurrent.futures import ThreadPoolExecutor

import cases
from runners import OnPocl, ThroughPdlb

SAMPLED_PIGLIT_PROGRAMS = 8


def needs(package):
    is_wanted = cases.IS_INSTALLED[package] or "PDLB_TEST_NEEDS_CLIENTS" in os.environ
    return unittest.skipUnless(is_wanted, f"{package} is not installed: scripts/setup --checks installs it")


def setUpModule():
    global pocl, cpu, gpu, threads
    pocl = unittest.enterModuleContext(OnPocl())
    cpu = unittest.enterModuleContext(ThroughPdlb("cpu"))
    gpu = unittest.enterModuleContext(ThroughPdlb("gpu"))
    threads = unittest.enterModuleContext(ThreadPoolExecutor())


class Clients(unittest.TestCase):
    maxDiff = None

    def same_run(self, case, pdlb, reference=None):
        """Gives the run through pdlb."""
        on_pocl = None if reference else threads.submit(case.run_on, pocl)
        run = case.run_on(pdlb)
        reference = reference or on_pocl.result()
        self.assertEqual(reference.status, 0, reference.err)
        self.assertEqual(run.status, 0, run.err)
        self.assertEqual(case.essence(run.out), case.essence(reference.out))
        self.assertEqual(run.route, "shared")
        self.assertNotIn("pdlb-exec: warning", run.err)
        return run

    def passes_where_pocl_does(self, tests, pdlb):
        references = threads.submit(lambda: [test.run_on(pocl) for test in tests])
        runs = [test.run_on(pdlb) for test in tests]
        passed = 0
        for test, run, reference in zip(tests, runs, references.result(), strict=True):
            if test.essence(reference.out)[-1:] == ["pass"]:
                passed += 1
                with self.subTest(test.name):
                    self.assertEqual(test.essence(run.out), test.essence(reference.out), run.err)
                    self.assertEqual((run.status, run.route), (0, "shared"), run.err)
        self.assertGreater(passed, len(tests) / 2)

    @needs("clinfo")
    def test_clinfo(self):
        self.assertIn("CL_DEVICE_MAX_COMPUTE_UNITS", self.same_run(cases.clinfo(), cpu).out)

    @needs("piglit")
    def test_piglit_api(self):
        self.passes_where_pocl_does([test for test in cases.piglit() if not test.name.startswith("program@")], cpu)

    @needs("piglit")
    def test_piglit_programs(self):
        programs = [test for test in cases.piglit() if test.name.startswith("program@")]
        names = sorted({test.name for test in programs} - cases.STRAYING_PIGLIT_TESTS)
        chosen = random.Random(1).sample(names, SAMPLED_PIGLIT_PROGRAMS)
        self.passes_where_pocl_does([test for test in programs if test.name in chosen], gpu)

    @needs("clpeak")
    def test_clpeak(self):
        self.assertIn("Kernel launch latency", self.same_run(cases.clpeak("--kernel-latency"), cpu).out)

    @needs("clblast-tests")
    def test_clblast(self):
        self.assertRegex(self.same_run(cases.clblast("xaxpy"), cpu).out, r"[1-9]\d* test\(s\) passed")

    @needs("python3-pyopencl")
    def test_pyopencl_also_from_its_own_cache(self):
        case = cases.python_client("pyopencl")
        first = self.same_run(case, cpu)
        self.assertIn("binary cache miss", first.err)
        on_gpu = threads.submit(self.same_run, case, gpu, first)
        second = self.same_run(case, cpu, first)
        on_gpu.result()
        self.assertIn("binary cache hit", second.err)

    @needs("python3-pyopencl")
    def test_pyopencl_gets_no_result_of_a_kernel_that_strays(self):
        for pdlb in cpu, gpu:
            run = cases.python_client("pyopencl", "stray").run_on(pdlb)
            self.assertEqual((run.status, run.out), (70, ""))
            self.assertIn("kernel 'scatter' writes outside argument 'a'", run.err)

    @needs("python3-pyopencl")
    def test_pyopencl_has_its_quotes_read_by_the_driver(self):
        run = cases.python_client("pyopencl", "quoted_macro").run_on(cpu)
        self.assertEqual((run.status, run.out, run.route), (0, f"{ord('1')}\n", "private"), run.err)

    @needs("python3-opencv")
    def test_opencv_also_from_its_own_cache(self):
        def saved_binaries():
            return {path: path.stat().st_mtime_ns for path in cpu.folder.glob("cache/opencv/**/*.bin")}

        case = cases.python_client("opencv")
        first = self.same_run(case, cpu)
        saved = saved_binaries()
        # Without a word, OpenCV would use its own loops, or compile again.
        self.assertEqual(len(saved), len(first.out.splitlines()))
        second = self.same_run(case, cpu, first)
        self.assertEqual(saved_binaries(), saved)
        self.assertNotIn("OpenCL", first.err + second.err)

    @needs("ffmpeg")
    def test_ffmpeg(self):
        self.assertIn("0x", self.same_run(cases.ffmpeg("unsharp_opencl"), gpu).out)


if __name__ == "__main__":
    unittest.main()
