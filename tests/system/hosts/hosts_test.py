"""Hosts and drivers that differ from the usual."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
import unittest

from host import ADD, BUILD, IS_POCL, Host

DESCRIBE = "print([(d.compute_units, d.memory_bytes >> 20) for d in pdlb.list_devices()])"
COUNT_THREADS = """
before = len(os.listdir("/proc/self/task"))
pdlb.list_devices()
print(len(os.listdir("/proc/self/task")) - before, "POCL_MAX_PTHREAD_COUNT" in os.environ)
"""


class Limits(Host):
    def test_the_cpu_has_the_cores_and_memory_of_its_container(self):
        self.write("sys/fs/cgroup/cpu.max", "50000 100000\n")
        self.write("sys/fs/cgroup/memory.max", f"{384 << 20}\n")
        self.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n")
        self.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n")
        self.write("sys/fs/cgroup/memory/memory.limit_in_bytes", f"{384 << 20}\n")
        self.assertEqual(self.python(DESCRIBE, PDLB_SYSFS="sys"), "[(1, 112)]")

    @unittest.skipUnless(IS_POCL, "other drivers count the cores themselves")
    def test_pocl_starts_no_more_threads_than_the_process_has_cores(self):
        bind = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
        on_all_cores = int(self.python(COUNT_THREADS).split()[0])  # Later releases of PoCL add a thread for callbacks.
        on_one_core = on_all_cores - len(os.sched_getaffinity(0)) + 1
        self.assertEqual(self.python(bind + COUNT_THREADS), f"{on_one_core} False")


class Homes(Host):
    def history_rows(self):
        with sqlite3.connect(self.folder / "home/state/history-1.sqlite") as history:
            return history.execute("SELECT count(*) FROM runs").fetchone()[0]

    def test_a_home_that_cannot_be_written_needs_no_other_setting(self):
        no_home = {"HOME": "/dev/null", "XDG_CACHE_HOME": None, "XDG_STATE_HOME": None, "POCL_CACHE_DIR": None}
        count = "print(len(pdlb.list_devices()))"
        self.assertEqual(self.python(count, **no_home, PDLB_HOME=None, TMPDIR=self.folder), "1")
        _, errors = self.run_jobs([{**ADD, "sweep": {"i": [1, 2]}}], "--quiet", **no_home)
        self.assertEqual(errors, "")

    def test_the_history_is_kept_where_files_cannot_be_locked(self):
        lock = self.folder / "home/state/history-1.sqlite.lock"
        lock.mkdir(parents=True)
        os.utime(lock, (0, 0))  # A killed run left it.
        large = {**ADD, "sweep": {"i": [1, 2]}, "buffers": {"a": {"type": "int", "shape": 100_000}}}
        _, errors = self.run_jobs([large], "--quiet", LD_PRELOAD=BUILD / "tests/libno_locks.so")
        self.assertEqual(errors, "")
        self.assertGreater(self.history_rows(), 0)


class SlowExit(Host):
    def driver(self, mode, seconds):
        return {"LD_PRELOAD": BUILD / "tests/libslow_exit.so", "COMPUTE_MODE": mode, "EXIT_SECONDS": seconds}

    def test_a_run_saves_its_history_and_does_not_wait_for_the_driver(self):
        large = {**ADD, "sweep": {"i": [1, 2]}, "buffers": {"a": {"type": "int", "shape": 100_000}}}
        for _ in range(5):  # A run waits all the same if the machine is too busy for NVML to answer in time.
            shutil.rmtree(self.folder / "home/state", ignore_errors=True)
            (self.folder / "exited").unlink(missing_ok=True)
            self.run_jobs([large], **self.driver(0, 2))
            if not (self.folder / "exited").exists():
                return self.assertTrue((self.folder / "home/state/history-1.sqlite").exists())
        if "(pdlb-worker) Z" in subprocess.run("cat /proc/*/stat", shell=True, capture_output=True, text=True).stdout:
            self.skipTest("this host reaps no orphans")
        self.fail("each run waited")

    def test_a_run_waits_where_a_gpu_takes_one_process_at_a_time(self):
        self.run_jobs([ADD], **self.driver(3, 1))
        self.assertTrue((self.folder / "exited").exists())

    def test_runs_leave_at_most_one_zombie_where_nothing_reaps_orphans(self):
        self.write("jobs.json", json.dumps([ADD]))
        code = f"""
            import ctypes, subprocess
            ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
            for _ in range(4):
                subprocess.run(["{BUILD}/bin/pdlb-run", "jobs.json", "--quiet"], check=True)
                children = open(f"/proc/self/task/{{os.getpid()}}/children").read().split()
                for child in children:
                    os.waitid(os.P_PID, int(child), os.WEXITED | os.WNOWAIT)
            print(len(children))"""
        self.assertLessEqual(int(self.python(code, **self.driver(0, 1))), 1)

    def test_where_nothing_reaps_orphans_a_program_waits_at_its_exit_and_not_at_its_pools(self):
        self.write("pool.py", "import os, pdlb; pdlb.Pool().shutdown(); print(os.path.exists('exited'))")
        code = """
            import ctypes, subprocess, sys
            ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER
            if (zombie := os.fork()) == 0:
                open("/proc/self/comm", "w").write("pdlb-worker")
                os._exit(0)
            os.waitid(os.P_PID, zombie, os.WEXITED | os.WNOWAIT)
            for _ in range(5):  # A pool waits all the same if the machine is too busy for NVML to answer in time.
                has_waited = subprocess.check_output([sys.executable, "pool.py"], text=True) == "True\\n"
                if not has_waited:
                    break
                os.remove("exited")
            print(has_waited, len(open(f"/proc/self/task/{os.getpid()}/children").read().split()))"""
        self.assertEqual(self.python(code, **self.driver(0, 2)), "False 1")

    def test_a_pool_leaves_no_child_behind(self):
        code = """
            pdlb.Pool().shutdown()
            for _ in range(3000):
                time.sleep(0.01)
                try:
                    os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                except ChildProcessError:
                    print("gone")
                    break"""
        self.assertEqual(self.python(code, **self.driver(0, 2)), "gone")


class Signals(Host):
    def test_handlers_and_an_ignored_sigchld_survive_a_first_compile(self):
        unseen = 1 + time.time_ns() % 10**9  # No cache has this program.
        printed = self.python(f"""
            caught = []
            for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP):
                signal.signal(number, lambda number, _: caught.append(number))
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            def dispositions():
                return [line for line in open("/proc/self/status") if line.startswith(("SigIgn", "SigCgt"))]
            def standard(lines):
                return [int(line.split()[1], 16) % 2**31 for line in lines]
            before = standard(dispositions())
            program = pdlb.Program.from_source("kernel void k(global int* a) {{ a[0] += a[1] != {unseen}; }}")
            a = np.zeros(2, np.int32)
            with pdlb.Pool() as pool:
                for size, offset in ((1, None), (1, 8), (1, None)):
                    pool.submit(pdlb.Job(program).launch("k", size, pdlb.inout(a), offset=offset)).result()
                for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP):
                    signal.raise_signal(number)
                print(a[0], len(caught), standard(dispositions()) == before)
            """)
        self.assertEqual(printed, "3 3 True")


class Drivers(Host):
    def test_a_gpu_that_several_platforms_offer_is_listed_once_by_its_makers_driver(self):
        self.write("vendors/fake.icd", str(BUILD / "tests/libfake_driver.so"))
        listing = "print(sorted(d.name for d in pdlb.list_devices()))"
        printed = self.python(listing, OCL_ICD_VENDORS=f"{self.folder}/vendors/", OCL_ICD_FILENAMES=None)
        self.assertEqual(printed, "['Tesla', 'gfx803', 'gfx803']")

    @unittest.skipUnless(os.path.exists("/etc/OpenCL/vendors/pocl.icd"), "needs the system's PoCL")
    def test_a_pool_for_the_cpu_alone_hides_nvidias_cards_from_its_worker(self):
        self.write("vendors/fake.icd", str(BUILD / "tests/libfake_driver.so"))
        shutil.copy("/etc/OpenCL/vendors/pocl.icd", self.folder / "vendors")
        drivers = {"OCL_ICD_VENDORS": f"{self.folder}/vendors/", "OCL_ICD_FILENAMES": None, "FAKE_DRIVER_LOG": "log"}
        self.python("pdlb.list_devices()", **drivers, CUDA_VISIBLE_DEVICES=None)
        self.run_jobs([ADD], "--devices", "cpu", **drivers, CUDA_VISIBLE_DEVICES=None)
        self.assertEqual((self.folder / "log").read_text().split(), ["shown", "hidden"])

    def test_an_unregistered_nvidia_driver_is_named_unless_its_cards_are_hidden(self):
        shutil.copy(BUILD / "tests/libno_locks.so", self.folder / "libnvidia-opencl.so.1")
        drivers = {"OCL_ICD_FILENAMES": None, "LD_LIBRARY_PATH": self.folder}
        for shown, options, is_named in [
            (None, [], True),
            ("0,1", [], True),
            ("GPU-11cbe518", [], True),
            ("-1", [], False),
            (None, ["--devices", "cpu"], False),
        ]:
            _, errors = self.run_jobs([ADD], *options, **drivers, CUDA_VISIBLE_DEVICES=shown)
            self.assertEqual("not registered" in errors, is_named, (shown, options))

    @unittest.skipUnless(shutil.which("oclgrind") and os.path.exists("/etc/OpenCL/vendors/pocl.icd"), "needs Oclgrind")
    def test_a_simulator_does_not_hide_the_cpu(self):
        self.write("vendors/a.icd", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
        shutil.copy("/etc/OpenCL/vendors/pocl.icd", self.folder / "vendors/b.icd")
        printed = self.python(
            "print([d.platform for d in pdlb.list_devices()])", OCL_ICD_VENDORS=f"{self.folder}/vendors/"
        )
        self.assertEqual(printed, "['Portable Computing Language']")

    def test_kernels_are_timed_even_if_the_drivers_clock_is_a_dummy(self):
        job = {**ADD, "global": "a.size", "buffers": {"a": {"type": "int", "shape": 100_000}}}
        report, _ = self.run_jobs([{**job, "name": "first"}, {**job, "after": "first"}])
        self.assertGreater(report["jobs"][1]["timing"]["kernels"]["add"]["seconds"], 1e-6)


if __name__ == "__main__":
    unittest.main()
