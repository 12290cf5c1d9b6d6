"""What a program from pdlb-cc leaves to other processes: preparing its nests, and running them in a worker."""

import contextlib
import fcntl
import os
import re
import signal
import sqlite3
import subprocess
import time
import unittest
from pathlib import Path

from compiling import PDLB_CC, CompilerTest

SERVICE = PDLB_CC.with_name("pdlb-service")

# Its arguments are the calls, the passes of each, and a number that spares those their work if it is negative.
# It then looks for children.
REPEATED = """#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include "check.h"
enum { COUNT = 4096 };
void iterate(int passes, double limit, double* a) {
    for (int i = 0; i < COUNT; i++)
        for (int k = 0; k < passes; k++) a[i] = limit > 0 ? a[i] * 0.5 + k : a[i];
}
int main(int count, char** words) {
    double* a = filled(COUNT);
    for (int call = 0; call < atoi(words[1]); call++) iterate(atoi(words[2]), atof(words[3]), a);
    show("a", a, COUNT * sizeof *a);
    printf("%d\\n", wait(NULL) < 0 && errno == ECHILD);
    return count != 4;
}
"""


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


class WorkerTest(CompilerTest):
    def setUp(self):
        super().setUp()
        self.compile(self.write("repeated.c", REPEATED), "-O0")
        self.addCleanup(self.stop_preparations)

    def preparations(self):
        for process in self.workers():
            with contextlib.suppress(OSError):
                if b"--prepare-nest" in (process / "cmdline").read_bytes():
                    yield process

    def stop_preparations(self):
        for process in self.preparations():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(process.name), signal.SIGKILL)
        self.await_preparations()

    def await_preparations(self):
        # Other tests may leave no core idle. Only root can raise a priority again.
        for process in self.preparations():
            with contextlib.suppress(OSError):
                for thread in (process / "task").iterdir():
                    os.sched_setscheduler(int(thread.name), os.SCHED_OTHER, os.sched_param(0))
        locks = list(self.folder.glob("home/cache/nests-*/*.lock"))
        for path in locks:
            with path.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
        return len(locks)

    def await_end(self, process):
        deadline = time.monotonic() + 60
        while not has_ended(process):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def nests(self, *arguments, **variables):
        return self.run_pooled(self.call("./plain", *arguments).stdout, *arguments, **variables)

    def nests_estimated_long(self):
        return self.run_pooled(self.call("./plain", "1", "1", "-1").stdout, "1", "5000000", "-1")

    def start_until_running(self, *arguments, **variables):
        """Returns the program and its worker's id, once that has begun the job of the first call."""
        program = subprocess.Popen(
            ["./pooled", *arguments],
            cwd=self.folder,
            env=self.environment(PDLB_LOG="debug", **variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(program.communicate)
        self.addCleanup(program.kill)
        starts = (re.search(r"pdlb-worker\[(\d+)\].* goes to ", line) for line in program.stderr)
        workers = (int(start[1]) for start in starts if start)
        next(workers)  # The first job only loads the kernels.
        return program, next(workers)


class Preparing(WorkerTest):
    def test_a_first_run_keeps_its_loops_and_leaves_the_kernels_built(self):
        loaded = self.call("./pooled", "1", "80000", "99", LD_DEBUG="libs").stderr
        self.assertNotIn("pocl", loaded)
        self.assertEqual(self.await_preparations(), 1)
        logged = self.call("./pooled", "1", "80000", "99", PDLB_OFFLOAD="cpu", PDLB_LOG="debug").stderr
        self.assertIn("is loaded from the cache", logged)
        self.assertNotIn("build: compiling", logged)

    def test_it_pauses_while_a_program_with_openmp_runs(self):
        text = REPEATED.replace(
            "    for (int i = 0; i < COUNT", "#pragma omp parallel for\n    for (int i = 0; i < COUNT"
        )
        self.compile(
            self.write("team.c", text.replace("return count", "fflush(stdout);\ngetchar();\nreturn count")),
            more=["-fopenmp"],
        )
        command = ["./pooled", "8", "20000", "99"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.folder, env=self.environment(), **pipes) as program:
            program.stdout.readline()
            self.assertEqual(list(self.preparations()), [])
            self.call("sh", "-c", " ".join(command) + " </dev/null")
            time.sleep(1)
            (waiting,) = self.preparations()
            self.assertNotIn("pocl", (waiting / "maps").read_text())
        self.assertEqual(self.await_preparations(), 1)
        self.assertTrue(
            any(b"has_exact_floats" in each.read_bytes() for each in self.folder.glob("home/cache/nests-*/*"))
        )

    def test_the_program_has_no_child_meanwhile(self):
        (nest,) = self.nests("1", "80000", "99")
        self.assertEqual(nest["reason"], "its kernels are being prepared")

    def test_one_long_call_waits_for_its_kernels(self):
        (nest,) = self.nests_estimated_long()
        self.assertNotEqual(nest["way"], "original")
        self.assertEqual(self.await_preparations(), 0)

    def test_short_calls_are_not_all_weighed(self):
        nests = self.nests("300", "30", "99", PDLB_CONFIG=self.write("none.json", '{"devices": []}'))
        self.assertLess(1, len(nests))
        self.assertLess(len(nests), 300)

    def test_a_home_that_cannot_be_written_prepares_nothing(self):
        self.write("home", "")
        (nest,) = self.nests("1", "80000", "99")
        self.assertEqual(nest["reason"], "its own loops are quicker")


class OwnWorker(WorkerTest):
    def test_it_is_no_child_and_no_driver_is_loaded(self):
        nests = self.nests("2", "100", "99", PDLB_OFFLOAD="worker")
        self.assertEqual([each["process"] for each in nests], ["worker"] * 2)
        self.assertNotIn("pocl", self.call("./pooled", "2", "100", "99", PDLB_OFFLOAD="worker", LD_DEBUG="libs").stderr)

    def test_it_opens_while_the_loops_run(self):
        self.nests("100", "500", "99")
        self.await_preparations()
        nests = self.nests("200", "500", "99")
        self.assertEqual(nests[0]["way"], "original")
        self.assertIn("a device is being opened", [each["reason"] for each in nests])

    def test_it_ends_with_a_program_that_is_killed(self):
        program, worker = self.start_until_running("1", "1000000000", "99", PDLB_OFFLOAD="worker")
        program.kill()
        self.await_end(worker)

    def test_its_death_leaves_the_result_right(self):
        arguments = ["2", "40000", "99"]
        program, worker = self.start_until_running(*arguments, PDLB_OFFLOAD="worker")
        os.kill(worker, signal.SIGKILL)
        output, logged = program.communicate()
        self.assertIn("goes on without a worker", logged)
        # The second call opens the drivers itself.
        self.assertEqual(output, self.call("./plain", *arguments).stdout)


class Service(WorkerTest):
    def start_service(self, **variables):
        self.call(SERVICE, "start", **variables)
        process = int(re.search(r"process (\d+)", self.call(SERVICE, "status").stdout)[1])
        self.addCleanup(self.await_end, process)
        self.addCleanup(lambda: has_ended(process) or self.call(SERVICE, "stop"))
        return process

    def test_it_lends_its_worker_to_one_program_after_another(self):
        self.start_service()
        for way in ["cpu", "gpu"]:
            nests = self.nests("2", "100", "99", PDLB_OFFLOAD=way)
            self.assertEqual([(each["way"], each["process"]) for each in nests], [(way, "service")] * 2)

    def test_it_is_used_unasked(self):
        self.start_service()
        self.nests("1", "100", "99", PDLB_OFFLOAD="gpu")
        self.assertEqual([each["process"] for each in self.nests_estimated_long()], ["service"])

    def test_a_program_that_it_refuses_opens_the_devices_itself(self):
        self.start_service()
        nests = self.nests("1", "100", "99", PDLB_OFFLOAD="gpu", PDLB_LOG="off")
        self.assertEqual([(each["way"], each["process"]) for each in nests], [("gpu", "program")])

    def test_kernels_are_tuned(self):
        service = self.start_service()
        self.nests("20", "1000", "99", PDLB_OFFLOAD="gpu")
        self.call(SERVICE, "stop")
        self.await_end(service)
        with contextlib.closing(sqlite3.connect(self.folder / "home/state/history-1.sqlite")) as history:
            self.assertTrue(history.execute("select * from tunings").fetchall())

    def test_its_death_leaves_the_result_right(self):
        service = self.start_service(PDLB_LOG="debug")
        arguments = ["1", "80000", "99"]
        program, _ = self.start_until_running(*arguments, PDLB_OFFLOAD="gpu")
        os.kill(service, signal.SIGKILL)
        output, logged = program.communicate()
        self.assertIn("goes on without pdlb-service", logged)
        self.assertEqual(output, self.call("./plain", *arguments).stdout)
        # Its socket is still there.
        self.assertEqual([each["process"] for each in self.nests("1", "100", "99", PDLB_OFFLOAD="gpu")], ["program"])


if __name__ == "__main__":
    unittest.main()
