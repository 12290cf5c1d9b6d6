"""Order, arguments and misuse. These tests hold for any driver, and for one device or more."""

import concurrent.futures
import copy
import gc
import mmap
import pickle
import subprocess
import sys
import textwrap
import threading
import unittest

import numpy as np

import pdlb
from pool_environment import setUpModule  # noqa: F401

PROGRAM = pdlb.Program.from_source("""
typedef struct { short low, high; } Span;
typedef struct { uchar kind; float3 at; Span spans[2]; } Item;
kernel void raise(global int* a) { a[get_global_id(0)] += 1; }
kernel void items(global float* out, global const Item* items) { out[0] = items[1].at.z + items[1].spans[1].high; }
kernel void item(global float* out, Item item) { out[0] = item.at.z + item.spans[1].high; }
kernel void unsigned_pair(global ulong2* out, ulong2 pair) { *out = pair; }
kernel void signed_pair(global long2* out, long2 pair) { *out = pair; }
kernel void optional(global int* out, global const int* given) { out[0] = given ? given[0] : -1; }
""")
SPAN = [("low", "i2"), ("high", "i2")]


def raising(buffer):
    return pdlb.Job(PROGRAM).launch("raise", 4, buffer)


def failing(array):
    return pdlb.Job(name="bad").host(lambda: 1 / 0, pdlb.out(array))


def item_type(at=("f4", 3), spans=SPAN, at_offset=16):
    names, formats = ["kind", "at", "spans"], ["u1", at, (spans, 2)]
    return np.dtype({"names": names, "formats": formats, "offsets": [0, at_offset, 32], "itemsize": 48})


class WithPool(unittest.TestCase):
    def setUp(self):
        self.pool = pdlb.Pool()
        self.addCleanup(self.pool.shutdown)

    def launch(self, kernel, *arguments):
        self.pool.submit(pdlb.Job(PROGRAM).launch(kernel, 1, *arguments)).result()


class Order(WithPool):
    def test_views_of_one_array_are_updated_in_the_order_of_submission(self):
        a = np.zeros(103, np.int32)
        a[:4] = 1
        for start in range(0, 96, 4):
            self.pool.submit(pdlb.Job().copy(pdlb.in_(a[start : start + 4]), pdlb.out(a[start + 4 : start + 8])))
            self.pool.submit(raising(pdlb.inout(a[start + 4 :])))
        self.pool.wait_all()
        self.assertEqual(a.tolist(), [*np.arange(1, 26).repeat(4), 0, 0, 0])

    def test_each_write_waits_for_hundreds_of_readers_of_different_ranges(self):
        if len(self.pool.devices) < 2:
            self.skipTest("it holds one device up while another runs")
        a, gate, opened = np.zeros(302, np.int32), np.zeros(1, np.int32), threading.Event()
        self.addCleanup(opened.set)
        self.pool.submit(pdlb.Job(device=self.pool.devices[0].id).host(opened.wait, pdlb.out(gate)))
        copies = [np.ones(size, np.int32) for size in range(2, a.size)]
        for seen in copies:
            reader = pdlb.Job().copy(pdlb.in_(gate), pdlb.out(np.zeros_like(gate)))
            self.pool.submit(reader.copy(pdlb.in_(a[: seen.size]), pdlb.out(seen)))
        for written in (a[:1], a[1:2], np.zeros_like(gate)):  # Only the last is free to run.
            last = self.pool.submit(pdlb.Job(device=self.pool.devices[1].id).fill(pdlb.out(written), 1))
        last.result()
        opened.set()
        self.pool.wait_all()
        self.assertFalse(any(seen.any() for seen in copies))

    def test_a_fill_by_a_job_that_fails_does_not_reach_a_kept_buffer(self):
        with pdlb.Pool(isolated=False) as pool:  # The device then has the only copy.
            device, result = pool.devices[0].id, np.ones(4, np.int32)
            first = pdlb.Job(device=device)
            state = first.keep(first.scratch(4, np.int32))
            pool.submit(first).result()
            update = pdlb.Job(device=device).fill(state, 9).host(lambda: 1 / 0, pdlb.inout(result))
            self.assertRaises(pdlb.JobError, pool.submit(update).result)
            pool.submit(pdlb.Job(device=device).copy(state, pdlb.out(result))).result()
        self.assertEqual(list(result), [0] * 4)

    def test_a_kept_buffer_is_updated(self):
        first = pdlb.Job()
        state = first.keep(first.scratch(4, np.int32))
        result = np.zeros(4, np.int32)
        jobs = [first, *(raising(state) for _ in range(10)), pdlb.Job().copy(state, pdlb.out(result))]
        self.pool.submit_many(jobs)[-1].result()
        self.assertEqual(result.tolist(), [10] * 4)

    def test_a_failure_skips_readers_until_a_result_is_asked_for(self):
        a = np.zeros(4, np.int32)
        concurrent.futures.wait([self.pool.submit(failing(a[1:]))])
        with self.assertRaisesRegex(pdlb.JobError, "skipped: it needs job 'bad', which failed"):
            self.pool.submit(raising(pdlb.inout(a))).result()
        a[:] = 5
        self.pool.submit(raising(pdlb.inout(a))).result()
        self.assertEqual(a.tolist(), [6] * 4)

    def test_a_failure_does_not_outlive_its_array(self):
        memory = bytearray(16)
        failed = self.pool.submit(failing(np.frombuffer(memory, np.int32)))
        concurrent.futures.wait([failed])
        self.pool.submit(raising(pdlb.inout(np.frombuffer(memory, np.int32)))).result()
        self.assertEqual(np.frombuffer(memory, np.int32).tolist(), [1] * 4)


class Arguments(WithPool):
    def test_records_of_the_kernels_layout_are_taken_whatever_their_names(self):
        for dtype in item_type(), item_type(at=("f4", 4)), item_type(spans=[("from", "i2"), ("to", "i2")]):
            items, result = np.zeros(2, dtype), np.zeros(1, np.float32)
            items["at"][1, 2], items["spans"][1, 1] = 0.5, (1, 7)
            for kernel, argument in ("items", pdlb.in_(items)), ("items", pdlb.shared(items)), ("item", items[1]):
                result[0] = 0
                self.launch(kernel, pdlb.out(result), argument)
                self.assertEqual(result[0], 7.5)

    def test_records_of_another_layout_fail_with_both_layouts(self):
        result = pdlb.out(np.zeros(1, np.float32))
        for given, dtype in [
            ("21 bytes {uchar kind at 0, float at[3] at 1,", [("kind", "u1"), ("at", "f4", 3), ("spans", SPAN, 2)]),
            ("float at[3] at 4,", item_type(at_offset=4)),
            ("int at[3] at 16,", item_type(at=("i4", 3))),
            ("short spans[0].high at 32,", item_type(spans=SPAN[::-1])),
        ]:
            items = np.zeros(16, dtype)
            for kernel, argument in ("items", pdlb.in_(items)), ("item", items[0]):
                with self.subTest(given), self.assertRaises(pdlb.JobError) as caught:
                    self.launch(kernel, result, argument)
                self.assertIn("48 bytes {uchar kind at 0, float3 at at 16,", str(caught.exception))
                self.assertIn(given, str(caught.exception))
        self.assertRaisesRegex(pdlb.InputError, ">f4", pdlb.in_, np.zeros(1, item_type(at=(">f4", 3))))

    def test_integers_are_exact_or_refused(self):
        for kernel, dtype, pair in [
            ("unsigned_pair", np.uint64, (2**64 - 1, 1)),
            ("unsigned_pair", np.uint64, (np.uint64(2**63 + 1), np.int8(1))),
            ("unsigned_pair", np.uint64, (2**53 + 1, 2.0)),
            ("signed_pair", np.int64, (np.uint64(2**62 + 1), -1)),
        ]:
            result = np.zeros(2, dtype)
            self.launch(kernel, pdlb.out(result), pair)
            self.assertEqual(result.tolist(), [int(part) for part in pair])
        for pair in (2**63 + 1, -1), (-(2**63) - 1, 0), (2**53 + 1, 0.5):
            with self.assertRaisesRegex(pdlb.Error, "does not fit"):
                self.launch("signed_pair", pdlb.out(result), pair)

    def test_fills_give_what_numpy_gives(self):
        for dtype, number in (np.uint64, 2**64 - 1), (np.int64, -(2**62) - 1), (np.complex64, 1), (np.complex128, 2j):
            array = np.zeros(3, dtype)
            self.pool.submit(pdlb.Job().fill(pdlb.out(array), number)).result()
            self.assertEqual(array.tolist(), [number] * 3)

    def test_none_is_a_null_pointer(self):
        result = np.zeros(1, np.int32)
        self.launch("optional", pdlb.out(result), None)
        self.assertEqual(result[0], -1)


class Misuse(WithPool):
    def test_wrong_objects_never_reach_the_library(self):
        array = np.zeros(4, np.int32)
        takers = [pdlb.Program, pdlb.Future, pdlb.Memory, pdlb.Local, pdlb.Scratch, pdlb.Shared, pdlb.Job]
        takers += [self.pool.submit, lambda wrong: pdlb.Job(after=[wrong]), lambda wrong: pdlb.Job().keep(wrong)]
        for position, taker in enumerate(takers):
            for wrong in "kernel void k() {}", "", b"k", 0, 1 << 20, (1, 10, 4), array:
                with self.subTest(taker=position, wrong=wrong), self.assertRaises((TypeError, pdlb.InputError)):
                    taker(wrong)
        for thing in self.pool, self.pool.report, pdlb.Job().scratch(1, np.int32):
            self.assertRaises(TypeError, copy.deepcopy, thing)
            self.assertRaises(TypeError, pickle.dumps, thing)

    def test_borrowed_memory_cannot_be_taken_away(self):
        array, mapping = np.zeros(4, np.int32), mmap.mmap(-1, 16)
        job = pdlb.Job().copy(pdlb.in_(array[:]), pdlb.out(np.ndarray(4, np.int32, mapping)))
        self.assertRaises(ValueError, array.resize, 1 << 20, refcheck=False)
        self.assertRaises(BufferError, mapping.close)
        self.pool.submit(job).result()
        mapping.close()

    def test_a_failure_that_nobody_asks_for_is_logged(self):
        with self.assertLogs("pdlb") as logs:
            self.pool.submit(pdlb.Job(name="asked").host(lambda: 1 / 0)).exception()
            self.pool.submit(pdlb.Job(name="dropped").host(lambda: 1 / 0))
            self.pool.wait_all()
            gc.collect()
        self.assertEqual(len(logs.output), 1)
        self.assertIn("job 'dropped' failed", logs.output[0])

    def test_loops_nest_only_so_deep(self):
        job = pdlb.Job()
        with self.assertRaisesRegex(pdlb.InputError, "limit of 256"):
            for _ in range(1000):
                job.repeat_while(bool, 1).__enter__()

    def test_host_code_cannot_wait_for_its_own_pool(self):
        with self.assertRaisesRegex(pdlb.JobError, "cannot wait for its own pool"):
            self.pool.submit(pdlb.Job().host(self.pool.shutdown)).result()

    def test_host_code_that_starts_before_submit_returns_cannot_wait_either(self):
        tried = threading.Event()
        watch = self.pool._watch

        def shut_down():
            try:
                self.pool.shutdown()
            finally:
                tried.set()

        self.pool._watch = lambda *jobs: tried.wait(60) and watch(*jobs)
        with self.assertRaisesRegex(pdlb.JobError, "cannot wait for its own pool"):
            self.pool.submit_many([pdlb.Job().host(shut_down)])[0].result()

    def test_a_callback_that_exits_stops_no_other_future(self):
        opened = threading.Event()
        first = self.pool.submit(pdlb.Job().host(opened.wait))
        first.add_done_callback(sys.exit)
        second = self.pool.submit(pdlb.Job(after=first))
        with self.assertLogs("pdlb"):
            opened.set()
            self.assertEqual(second.result(60).status, "done")

    def test_jobs_that_come_while_the_interpreter_exits_do_not_abort_it(self):
        script = textwrap.dedent("""
            import atexit, contextlib, threading, time
            atexit.register(lambda: pdlb.Pool().submit(pdlb.Job().host(lambda: (time.sleep(0.1), print("ran")))))
            import pdlb
            has_run = threading.Event()
            def submit_for_ever():
                with contextlib.suppress(pdlb.Error):
                    while True:
                        with pdlb.Pool() as pool:
                            pool.submit_many(pdlb.Job().host(has_run.set) for _ in range(50))
            threading.Thread(target=submit_for_ever, daemon=True).start()
            has_run.wait()""")
        ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, timeout=120)
        self.assertEqual((ended.stdout, ended.returncode), ("ran\n", 0), ended.stderr)

    def test_the_jobs_of_an_exit_handler_all_run(self):
        script = textwrap.dedent("""
            import atexit, time
            ran = []
            atexit.register(lambda: print(len(ran)))
            import pdlb
            pool = pdlb.Pool()
            step = lambda: (time.sleep(0.01), ran.append(1))
            atexit.register(lambda: [pool.submit(pdlb.Job().host(step)) for _ in range(50)])""")
        ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, timeout=120)
        self.assertEqual((ended.stdout, ended.returncode), ("50\n", 0), ended.stderr)

    def test_neither_a_daemon_that_keeps_submitting_nor_an_interrupted_submit_holds_up_the_exit(self):
        script = textwrap.dedent("""
            import contextlib, threading, time, pdlb
            pool, has_run = pdlb.Pool(), threading.Event()
            def submit_for_ever():
                with contextlib.suppress(pdlb.Error):
                    earlier = pool.submit(pdlb.Job().host(has_run.set))
                    while True:
                        later = pool.submit(pdlb.Job().host(lambda: time.sleep(0.05)))
                        earlier.result()
                        earlier = later
            threading.Thread(target=submit_for_ever, daemon=True).start()
            has_run.wait()
            pdlb._pool._Starting().__enter__()  # As if Ctrl-C had come just after it.""")
        ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, timeout=120)
        self.assertEqual((ended.stderr, ended.returncode), ("", 0))

    def test_a_forked_child_gets_errors_from_unfinished_futures_and_exits(self):
        script = textwrap.dedent("""
            import concurrent.futures, os, sys, threading, pdlb
            opened = threading.Event()
            with pdlb.Pool() as pool:
                pool.wait_until_open()
                future = pool.submit(pdlb.Job().host(opened.wait))
                if os.fork() == 0:
                    concurrent.futures.wait([future])
                    for use in future.result, future.cancel, pool.wait_all, pdlb.Pool:
                        try:
                            use()
                        except pdlb.Error as error:
                            print("fork" in str(error), flush=True)
                    sys.exit(3)
                print(os.waitstatus_to_exitcode(os.wait()[1]))
                opened.set()""")
        ended = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, timeout=120)
        self.assertEqual((ended.stdout.split(), ended.returncode), (["True"] * 4 + ["3"], 0), ended.stderr)


if __name__ == "__main__":
    unittest.main()
