"""Tuning as users meet it. Which variant wins depends on the clock, so no test here asks that."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

import pdlb
from pool_environment import setUpModule  # noqa: F401

RUN = Path(os.environ["PDLB_BINARY_DIR"], "bin", "pdlb-run")
ROWS = """
kernel void rows(global const float* a, global const float* x, global float* y, int n) {
    int i = get_global_id(0);
    for (int j = 0; j < n; ++j) y[i] += a[i * n + j] * x[j];
}
"""


def rows_job(n=2048, **keys):
    buffers = {
        "a": {"type": "float", "shape": [1024, n], "random": {"seed": 1}},
        "x": {"type": "float", "shape": [n], "random": {"seed": 2}},
        "y": {"type": "float", "shape": [1024], "fill": 0, "report": True},
    }
    launch = {"kernel": "rows", "global": [1024], "local": [256], "args": ["a", "x", "y", n]}
    return {"name": "rows", "code": ROWS, "buffers": buffers} | launch | keys


def in_turn(jobs):
    names = [f"job{number}" for number in range(len(jobs))]
    return [job | {"name": names[at], "after": names[:at][-1:]} for at, job in enumerate(jobs)]


class Commands(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))

    def run_jobs(self, jobs, *options, device="gpu", **variables):
        """Returns the report's jobs, and keeps the log."""
        (self.folder / "jobs.json").write_text(json.dumps({"jobs": in_turn(jobs)}))
        command = [RUN, "jobs.json", "--report", "report.json", "--devices", device, *options]
        environment = os.environ | {"PDLB_HOME": str(self.folder), "PDLB_LOG": "debug"} | variables
        ended = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        self.assertEqual(ended.returncode, 0, ended.stderr[-2000:])
        self.log = ended.stderr
        return json.loads((self.folder / "report.json").read_text())["jobs"]

    @staticmethod
    def kernel_of(job):
        return job["timing"]["kernels"]["rows"]

    def test_a_first_launch_is_tuned_with_no_further_compile_unless_it_is_turned_off(self):
        (tuned,) = self.run_jobs([rows_job()])
        self.assertIn("restrict", self.kernel_of(tuned)["changes"])
        self.assertEqual(self.log.count("build: compiling"), 1)
        for plain in self.run_jobs([rows_job()], "--tune", "off") + self.run_jobs([rows_job(tune=False)]):
            self.assertEqual(self.kernel_of(plain)["changes"], [])
            self.assertEqual(plain["values"], tuned["values"])

    def test_what_one_run_has_begun_the_next_goes_on_with(self):
        first = self.run_jobs([rows_job()] * 2)
        self.assertTrue(all(self.kernel_of(job)["changes"] for job in first))
        (trial,) = self.run_jobs([rows_job()])
        self.assertEqual(self.kernel_of(trial)["changes"], [])

    def test_no_trial_risks_a_jobs_timeout(self):
        job = rows_job(code=ROWS.replace("for (", "for (int r = 0; r < 100; ++r) for ("))
        timeout_s = 20 * self.kernel_of(self.run_jobs([job])[0])["seconds"]
        jobs = self.run_jobs([job] * 3, "--timeout", str(timeout_s))
        self.assertTrue(all(self.kernel_of(job)["changes"] for job in jobs))

    def test_a_misspelt_kernel_is_not_offered_a_tuned_one(self):
        (self.folder / "jobs.json").write_text(json.dumps({"jobs": [rows_job(kernel="row", device="gpu")]}))
        ended = subprocess.run([RUN, "jobs.json"], cwd=self.folder, capture_output=True, text=True)
        self.assertRegex(ended.stderr, "It has rows\n")

    def test_the_predictor_knows_of_the_first_variant(self):
        tuned, plain = self.run_jobs([rows_job(), rows_job(tune=False)], "--dry-run")
        self.assertNotEqual(tuned["predicted_s"], plain["predicted_s"])

    def test_a_program_whose_tuned_form_does_not_compile_runs_as_it_is(self):
        job = rows_job(code=ROWS + "int pdlb_tuned_rows(int taken) { return taken; }")
        tuned, plain = self.run_jobs([job, job | {"tune": False}])
        self.assertNotIn("restrict", self.kernel_of(tuned)["changes"])
        self.assertEqual(tuned["values"], plain["values"])

    def test_the_parts_of_a_split_job_are_tuned_too(self):
        job = rows_job(n=16384, split={"buffers": ["a", "y"]})
        (tuned,) = self.run_jobs([job], "--memory", "63M")  # Two parts, so that neither is a trial.
        (plain,) = self.run_jobs([job | {"tune": False}])
        self.assertGreater(len(tuned["parts"]), 1)
        self.assertIn("restrict", self.kernel_of(tuned)["changes"])
        self.assertEqual(tuned["values"], plain["values"])

    def test_a_sweep_over_a_thousand_sizes_compiles_a_few_times(self):
        self.run_jobs([rows_job(n) for n in range(100, 1100)], device="cpu")
        self.assertLess(self.log.count("the compile of a variant"), 10)

    def test_another_process_compiles_for_pocl_and_a_later_run_loads_its_work(self):
        plain = self.run_jobs([rows_job(n=8192, tune=False)], device="cpu")[0]
        for _ in range(60):  # Until the kernel has earned a compile, and a trial of it has run.
            jobs = self.run_jobs([rows_job(n=8192)] * 60, device="cpu")
            self.assertNotIn("build: compiling", self.log)
            self.assertTrue(all(job["values"] == plain["values"] for job in jobs))
            if any("coarsened" in change for job in jobs for change in self.kernel_of(job)["changes"]):
                return
        self.fail("no coarsened variant has run")

    def test_a_run_does_not_wait_for_pocls_compile_which_ends_after_it(self):
        (hold := self.folder / "hold").touch()
        slow = {"LD_PRELOAD": str(RUN.parents[1] / "tests/libslow_compile.so"), "HOLD_VARIANTS": str(hold)}
        for _ in range(60):  # Until the kernel has earned a compile.
            self.run_jobs([rows_job(n=8192)] * 60, device="cpu", **slow)
            if "goes on alone" in self.log:
                break
        hold.unlink()
        for _ in range(600):
            if any(self.folder.glob("cache/precompiled-1/*")):
                return
            time.sleep(0.1)
        self.fail("no compile has ended after its run")

    def test_a_run_does_not_wait_for_a_gpus_compile_which_ends_after_it(self):
        processes = subprocess.run("cat /proc/*/stat", shell=True, capture_output=True, text=True).stdout
        if processes.count("(pdlb-worker) Z") > 32:
            self.skipTest("where nothing reaps orphans, a run waits once there are too many")
        self.run_jobs([rows_job(n=8192)])
        (hold := self.folder / "hold").touch()
        self.addCleanup(hold.unlink, missing_ok=True)
        preloaded = " ".join(str(RUN.parents[1] / f"tests/libslow_{name}.so") for name in ("compile", "exit"))
        for _ in range(60):  # Until the kernel has earned a compile.
            self.run_jobs([rows_job(n=8192)] * 60, LD_PRELOAD=preloaded, HOLD_VARIANTS=str(hold))
            if "goes on alone" in self.log:
                break
        for _ in range(3):  # A run that wants a variant that is under way leaves it to that process.
            under_way = set(self.folder.glob("cache/precompiling-1/*"))
            self.run_jobs([rows_job(n=8192)] * 60, LD_PRELOAD=preloaded, HOLD_VARIANTS=str(hold))
            others = set(self.folder.glob("cache/precompiling-1/*")) - under_way
            self.assertLessEqual(self.log.count("build: compiling"), len(others))
        binaries = self.folder / "cache/binaries-1"
        before = set(binaries.iterdir())
        hold.unlink()
        for _ in range(600):
            if set(binaries.iterdir()) - before:
                return
            time.sleep(0.1)
        self.fail("no compile has ended after its run")


class Results(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.pool = pdlb.Pool()
        cls.addClassCleanup(cls.pool.shutdown)

    def test_one_buffer_as_two_arguments_is_not_restricted(self):
        program = pdlb.Program.from_source("""kernel void twice(global uint* sum, global uint* same, int n) {
            int i = get_global_id(0);
            for (int j = 0; j < n; ++j) { sum[i] += same[i] + j; same[i] ^= 5; }
        }""")
        aliased = np.arange(4096, dtype=np.uint32)
        expected = aliased.copy()
        for j in range(1000):
            expected = (2 * expected + np.uint32(j)) ^ np.uint32(5)
        for device in self.pool.devices:
            for is_first in (True, False):
                array = aliased.copy()
                job = pdlb.Job(program, device=device.id)
                if not is_first:
                    job.launch("twice", 4096, job.scratch(4096, np.uint32), job.scratch(4096, np.uint32), 1000)
                self.pool.submit(job.launch("twice", 4096, pdlb.inout(array), pdlb.inout(array), 1000)).result()
                np.testing.assert_array_equal(array, expected)

    def test_a_long_job_gives_the_same_bits_through_its_trials_and_host_steps(self):
        program = pdlb.Program.from_source(ROWS)
        random = np.random.default_rng(1)
        a, x = random.random((1024, 512), np.float32), random.random(512, np.float32)

        def result(pool, device):
            y = np.zeros(1024, np.float32)
            job = pdlb.Job(program, device=device)
            for launch in range(4000):  # The rare other size is in no sample of the launches.
                n = 300 if launch % 700 == 333 else 512
                job.launch("rows", 1024, pdlb.in_(a), pdlb.in_(x), pdlb.inout(y), n, local=256)
                if launch % 1000 == 500:
                    job.host(lambda: np.negative(y, out=y), pdlb.inout(y))
            pool.submit(job).result()
            return y

        with pdlb.Pool(tune=False) as plain:
            for device in self.pool.devices:
                np.testing.assert_array_equal(result(self.pool, device.id), result(plain, device.id))


if __name__ == "__main__":
    unittest.main()
