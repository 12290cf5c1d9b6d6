"""A job that never ends, among jobs that do."""

import json
import os
import signal
import subprocess
import time
import unittest

from host import BUILD, IS_POCL, ONE_DEVICE, WITH_GPU, Host


def sweep(count, waits, items=1):
    buffers = {"a": {"type": "int", "shape": 2, "save": "out/{i}.npy"}}
    launch = {"source": "k.cl", "kernel": "wait_for_flag", "global": items, "local": 1, "args": ["a", waits]}
    return {"name": "job-{i}", "sweep": {"i": {"to": count}}, "buffers": buffers, **launch}


class Run(Host):
    def expect_only(self, endless, jobs, count, variables, *options):
        """Waits until `count` jobs are done and the progress has named the endless one, then stops the run."""
        self.write("jobs.json", json.dumps(jobs))
        errors = self.folder / "errors"
        command = [BUILD / "bin/pdlb-run", "jobs.json", "--report", "report.json", "--timeout", "3600", *options]
        command += ["--policy", "fcfs"]  # So that most jobs stand behind it.
        with errors.open("w") as stream:
            run = subprocess.Popen(
                command, cwd=self.folder, env=self.environment(variables), stdout=stream, stderr=stream
            )
        self.addCleanup(run.wait)
        self.addCleanup(run.kill)
        deadline = time.monotonic() + 180
        while not any(
            f" {count} of" in line and f"running: {endless} (" in line for line in errors.read_text().splitlines()
        ):
            self.assertLess(time.monotonic(), deadline, errors.read_text())
            self.assertIsNone(run.poll(), errors.read_text())
            time.sleep(0.1)
        run.send_signal(signal.SIGINT)
        self.assertEqual(run.wait(), 128 + signal.SIGINT)
        self.assertEqual(len(list(self.folder.glob("out/*.npy"))), count)
        return json.loads((self.folder / "report.json").read_text())

    def test_one_that_fills_the_only_device_holds_up_only_those_that_need_it(self):
        follower = {**sweep(1, 0), "name": "follower", "after": "job-3", "buffers": {"a": {"type": "int", "shape": 2}}}
        report = self.expect_only("job-3", [sweep(200, "i == 3", items=256), follower], 199, ONE_DEVICE)
        self.assertEqual([job["name"] for job in report["jobs"] if job["status"] != "done"], ["job-3", "follower"])
        self.assertEqual((report["restarts"], report["jobs"][3]["attempts"]), (0, 1))

    def test_one_that_fills_a_gpu_does_not_keep_the_jobs_of_its_other_lanes(self):
        self.expect_only("job-9", [sweep(40, "i == 9", items=256)], 39, WITH_GPU, "--devices", "gpu")


class Library(Host):
    @unittest.skipUnless(len(os.sched_getaffinity(0)) > 1, "the driver needs a second thread")
    def test_the_others_end_meanwhile_and_it_can_still_end_itself(self):
        printed = self.python("""
            program = pdlb.Program.from_file("k.cl")
            arrays = [np.zeros(2, np.int32) for _ in range(100)]
            with pdlb.Pool(policy="fcfs", isolated=False) as pool:
                # PoCL 3.1 keeps each global size of a kernel apart, and confuses them when they run at once.
                jobs = [pdlb.Job(program).launch("wait_for_flag", max(1, i - 2), pdlb.inout(a), int(i == 3), local=1)
                        for i, a in enumerate(arrays)]
                futures = pool.submit_many(jobs)
                try:
                    for future in futures[:3] + futures[4:]:
                        future.result(timeout=120)
                    print(futures[3].done())
                finally:
                    arrays[3][0] = 1
            print(sum(a[1] for a in arrays))
            """)
        self.assertEqual(printed.split(), ["False", "700"])

    @unittest.skipUnless(len(os.sched_getaffinity(0)) > 1, "the driver needs a second thread")
    def test_a_counter_that_never_reaches_its_bound_holds_up_no_others(self):
        for loop, ending, endless in [
            ("for (uint i = 0; i <= (uint)n; i++)", 10, -1),
            ("for (uint i = 5; i >= (uint)n; i--)", 1, 0),
            ("for (int i = n; i != 0; i >>= 1)", 8, -1),
            ("for (float x = 2e7f; x < 2e7f + n; x += 1.0f)", 0, 64),
        ]:
            printed = self.python(f"""
                import os
                program = pdlb.Program.from_source("kernel void k(global volatile int* a, int n) {{ {loop} ++*a; }}")
                pool = pdlb.Pool(policy="fcfs", isolated=False)
                job = lambda n: pdlb.Job(program).launch("k", 1, pdlb.inout(np.zeros(1, np.int32)), n)
                pool.submit(job({ending})).result()
                futures = pool.submit_many(job({endless} if i == 3 else {ending}) for i in range(20))
                try:
                    for future in futures[:3] + futures[4:]:
                        future.result(timeout=60)
                    print(futures[3].done(), flush=True)
                finally:
                    os._exit(0)
                """)
            self.assertEqual(printed.split(), ["False"], loop)


@unittest.skipUnless(IS_POCL, "only PoCL compiles at a launch")
class Timeouts(Host):
    def test_a_compile_at_the_first_launch_does_not_count(self):
        code = f"kernel void k(global long* a) {{ a[0] = {time.time_ns()}; }}"
        job = {"code": code, "kernel": "k", "global": 1, "args": ["a"], "timeout": 0.5}
        job["buffers"] = {"a": {"type": "long", "shape": 1}}
        report, _ = self.run_jobs([job], LD_PRELOAD=BUILD / "tests/libslow_compile.so")
        self.assertGreater(report["jobs"][0]["timing"]["steps_s"], 2)
        self.assertEqual(report["restarts"], 0)


if __name__ == "__main__":
    unittest.main()
