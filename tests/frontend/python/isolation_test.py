"""By default, no kernel ends the interpreter, and Ctrl-C leaves nothing behind."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import unittest
from pathlib import Path

import numpy as np

import pdlb
from pool_environment import setUpModule  # noqa: F401

SOURCE = """
kernel void stray(global int* a) { a[1L << 44] = 1; }
kernel void crash(global int* a) { __builtin_trap(); }
kernel void spin(global volatile int* a) { while (a[0] == 0) {} }
kernel void raise(global int* a) { a[get_global_id(0)] += 1; }
"""
PROGRAM = pdlb.Program.from_source(SOURCE)


def job(kernel, array, **options):
    return pdlb.Job(PROGRAM, **options).launch(kernel, array.size, pdlb.inout(array))


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def children_of(process):
    return [
        int(child) for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()
    ]


COPIES_ITSELF = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 11)


def shares_staging():
    return "pdlb-staging" in Path("/proc/self/maps").read_text()


class LargeArrays(unittest.TestCase):
    """The program's own threads copy these, to and from memory that it shares with its worker."""

    def test_they_arrive_whole_at_any_offset_before_and_after_a_crash(self):
        with pdlb.Pool(devices="gpu") as pool:
            for _ in range(2):
                wholes = [np.arange(size, dtype=np.int32) for size in (300_001, 1 << 20, 2_500_003, 3_400_000)]
                for future in pool.submit_many([job("raise", whole[3:-1]) for whole in wholes]):
                    future.result()
                for whole in wholes:
                    whole[3:-1] -= 1
                    np.testing.assert_array_equal(whole, np.arange(whole.size))
                self.assertEqual(shares_staging(), COPIES_ITSELF)
                self.assertRaises(pdlb.JobError, pool.submit(job("crash", np.zeros(1, np.int32))).result)
        self.assertFalse(shares_staging())

    def test_a_program_that_writes_to_streams_which_it_has_closed_gets_right_results(self):
        script = f"""
            import contextlib, os, numpy as np, pdlb
            program, array = pdlb.Program.from_source({SOURCE!r}), np.zeros(1 << 20, np.int32)
            with pdlb.Pool(devices="gpu") as pool:
                pool.wait_until_open()
                os.closerange(0, 3)
                for step in range(1, 9):
                    pool.submit(pdlb.Job(program).launch("raise", array.size, pdlb.inout(array))).result()
                    if (array != step).any():
                        os._exit(1)
                    for stream in range(3):
                        with contextlib.suppress(OSError):
                            os.write(stream, b"a warning")
                            os._exit(2)
            os._exit(0)
            """
        self.assertEqual(subprocess.run([sys.executable, "-c", textwrap.dedent(script)], timeout=240).returncode, 0)

    def test_a_mapped_file_that_is_cut_short_during_its_job_does_not_end_the_program(self):
        with tempfile.NamedTemporaryFile() as file, pdlb.Pool(devices="gpu") as pool:
            mapped = np.memmap(file, np.int32, "w+", shape=4 << 20)
            for step in range(40):
                file.truncate(mapped.nbytes)
                future = pool.submit(pdlb.Job(PROGRAM).launch("raise", 1, pdlb.in_(mapped)))
                time.sleep(step * 2e-4)
                file.truncate(0)
                self.assertIsInstance(future.exception(), pdlb.JobError | None)

    def test_a_mapped_file_that_was_cut_short_fails_its_job_and_not_the_program(self):
        with tempfile.NamedTemporaryFile() as file, pdlb.Pool(devices="gpu") as pool:
            mapped = np.memmap(file, np.int32, "w+", shape=1 << 20)
            pool.submit(job("raise", mapped)).result()
            np.testing.assert_array_equal(mapped, 1)
            file.truncate(3 << 20)
            for each in job("raise", mapped), pdlb.Job().fill(pdlb.out(mapped), 1):
                self.assertRaisesRegex(pdlb.JobError, "cannot reach the job's memory", pool.submit(each).result)


class Faults(unittest.TestCase):
    def test_a_wild_write_a_crash_and_an_endless_kernel_each_fail_alone(self):
        array = np.zeros(1, np.int32)
        with pdlb.Pool() as pool:
            self.assertRaisesRegex(pdlb.JobError, "writes outside", pool.submit(job("stray", array)).result)
            self.assertRaisesRegex(pdlb.JobError, "crashed", pool.submit(job("crash", array)).result)
            self.assertEqual(pool.submit(job("spin", array, timeout=0.1)).exception().result.status, "timeout")
            pool.submit(job("raise", array)).result()
        self.assertEqual(array[0], 1)

    def test_a_job_that_crashes_leaves_a_kept_buffer_as_it_was(self):
        array = np.zeros(4, np.int32)
        with pdlb.Pool() as pool:
            first = pdlb.Job(PROGRAM)
            scratch = first.scratch(4, np.int32)
            kept = first.launch("raise", 4, scratch).keep(scratch)
            pool.submit(first).result()
            self.assertRaises(pdlb.JobError, pool.submit(pdlb.Job(PROGRAM).launch("crash", 1, kept)).result)
            pool.submit(pdlb.Job().copy(kept, pdlb.out(array))).result()
        self.assertEqual(list(array), [1] * 4)

    def test_a_job_whose_host_code_wrote_too_much_to_replay_fails_after_a_crash(self):
        array = np.zeros(65 << 18, np.int32)  # Four writes of it pass the 256 MiB that are kept.
        crashing = pdlb.Job(PROGRAM, device="cpu0")
        for _ in range(5):
            crashing.host(lambda: None, pdlb.inout(array))
        with pdlb.Pool() as pool:
            future = pool.submit(crashing.launch("crash", 1, pdlb.inout(array)))
            self.assertRaisesRegex(pdlb.JobError, "more than 256 MiB", future.result)

    def test_an_endless_kernel_with_no_timeout_holds_up_no_other_job(self):
        array = np.zeros(4, np.int32)
        with pdlb.Pool(devices="cpu0") as pool:
            endless = pool.submit(job("spin", np.zeros(1, np.int32)))
            for _ in range(3):
                pool.submit(job("raise", array)).result()
            pool.abort()
        self.assertTrue(endless.cancelled())
        self.assertEqual(list(array), [3] * 4)

    def test_a_job_files_timeout_holds(self):
        with tempfile.TemporaryDirectory() as folder, pdlb.Pool() as pool:
            Path(folder, "k.cl").write_text(SOURCE)
            Path(folder, "jobs.json").write_text("""[{"source": "k.cl", "kernel": "spin", "global": 1, "args": ["a"],
                "timeout": 0.1, "buffers": {"a": {"type": "int", "shape": 1}}}]""")
            (future,) = pool.submit_file(Path(folder, "jobs.json"))
            self.assertEqual(future.exception().result.status, "timeout")


class AsInThisProcess(unittest.TestCase):
    def test_a_job_file_has_the_headers_and_data_of_its_submission(self):
        with tempfile.TemporaryDirectory() as name, pdlb.Pool(devices="cpu0") as pool:
            folder = Path(name)
            (folder / "k.cl").write_text('#include "v.h"\nkernel void k(global int* y) { y[0] = V; }')
            (folder / "v.h").write_text("#define V 1\n")
            np.save(folder / "x.npy", np.zeros(1, np.int32))
            (folder / "jobs.json").write_text("""[{"name": "first", "buffers": {"z": {"type": "int", "shape": 1}}},
                {"after": "first", "source": "k.cl", "kernel": "k", "global": 1, "args": ["y"],
                 "buffers": {"y": {"type": "int", "shape": 1, "report": true}}},
                {"after": "first", "buffers": {"x": {"file": "x.npy", "report": true}}}]""")
            entered, opened = threading.Event(), threading.Event()
            pool.submit(pdlb.Job().host(lambda: (entered.set(), opened.wait())))
            entered.wait()
            _, header, data = pool.submit_file(folder / "jobs.json")
            (folder / "v.h").write_text("#define V 2\n")
            np.save(folder / "x.npy", np.ones(2, np.int32))
            opened.set()
            self.assertEqual(header.result().values["y"][0], 1)
            self.assertRegex(str(data.exception()), "x.npy was changed")

    def test_a_reader_of_a_kept_buffer_is_none_of_its_writers_whatever_macros_it_tests(self):
        program = pdlb.Program.from_source(
            "#ifndef PDLB_TEST_UNSET\n#ifdef cl_khr_fp64\n#endif\n#endif\n"
            "kernel void k(global const int* x, global int* y) { y[0] = x[0] + 1; }"
        )
        with pdlb.Pool() as pool:
            maker = pdlb.Job()
            kept = maker.keep(maker.scratch(1, np.int32))
            pool.submit(maker).result()
            pool.abort()
            readers = [pdlb.Job(program).launch("k", 1, kept, pdlb.out(np.zeros(1, kind))) for kind in ("f4", "i4")]
            self.assertEqual([future.exception() is None for future in pool.submit_many(readers)], [False, True])


class Ending(unittest.TestCase):
    def end_by(self, number, main):
        """Runs `main`, whose `start(pool)` submits an endless job, and sends the signal once that job has started."""
        script = textwrap.dedent(f"""
            import signal, numpy as np, pdlb
            signal.signal(signal.SIGINT, signal.default_int_handler)
            def start(pool):
                job = pdlb.Job(pdlb.Program.from_source({SOURCE!r})).host(lambda: print(flush=True))
                return pool.submit(job.launch("spin", 1, pdlb.inout(np.zeros(1, np.int32))))
        """)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-c", script + main], start_new_session=True, **pipes) as child:
            self.addCleanup(child.kill)
            child.stdout.readline()
            time.sleep(0.2)
            (worker,) = children_of(child.pid)
            (os.kill if number == signal.SIGKILL else os.killpg)(child.pid, number)
            self.assertEqual(child.wait(60), -number)
        deadline = time.monotonic() + 60
        while is_running(worker) and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertFalse(is_running(worker))

    def test_one_ctrl_c_ends_the_program_and_its_worker(self):
        for main in (
            "with pdlb.Pool() as pool: start(pool).result()",
            "with pdlb.Pool() as pool: start(pool)",
            "start(pdlb.Pool()).result()",
            "with pdlb.Pool(max_unfinished=1) as pool: start(pool); start(pool)",
        ):
            with self.subTest(main):
                self.end_by(signal.SIGINT, main)

    def test_the_worker_of_a_killed_program_ends_too(self):
        self.end_by(signal.SIGKILL, "start(pdlb.Pool()).result()")


if __name__ == "__main__":
    unittest.main()
