import concurrent.futures
import gc
import json
import subprocess
import sys
import tempfile
import textwrap
import threading
import unittest
import weakref
from pathlib import Path
from unittest import mock

import numpy as np

import pdlb
from pdlb import _native as native
from pool_environment import setUpModule  # noqa: F401

KERNELS = """
typedef struct { int count; float step; } Ramp;
kernel void add(global float* a, float v) { a[get_global_id(0)] += v; }
kernel void saxpy(float a, global const float* x, global float* y) { y[get_global_id(0)] += a * x[get_global_id(0)]; }
kernel void values(global ulong* out, Ramp ramp, float4 v, ulong large, uchar small) {
    out[0] = ramp.count * ramp.step; out[1] = v.w; out[2] = large; out[3] = small + EXTRA;
}
kernel void reverse(global float* a, local float* tile) {
    size_t i = get_global_id(1) * 4 + get_global_id(0);
    tile[get_local_id(0)] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[i] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
"""
PROGRAM = pdlb.Program.from_source(KERNELS, defines={"EXTRA": True})


def adding(array, amount, **options):
    return pdlb.Job(PROGRAM, **options).launch("add", array.size, pdlb.inout(array), amount)


class WithPool(unittest.TestCase):
    def setUp(self):
        self.pool = pdlb.Pool()
        self.addCleanup(self.pool.shutdown)

    def run_job(self, job):
        return self.pool.submit(job).result()

    def gate(self):
        """A job that is running, and the event that lets it end."""
        entered, opened = threading.Event(), threading.Event()
        future = self.pool.submit(pdlb.Job(device="cpu0").host(lambda: (entered.set(), opened.wait())))
        self.addCleanup(opened.set)
        entered.wait()
        return future, opened


class Options(unittest.TestCase):
    def test_tuning_is_on_unless_it_is_turned_off(self):
        for options, flag in ({}, 0), ({"tune": False}, native.POOL_NO_TUNING):
            values = np.zeros(64, np.float32)
            with (
                mock.patch.object(native, "PoolOptions", wraps=native.PoolOptions) as made,
                pdlb.Pool(**options) as pool,
            ):
                pool.submit(adding(values, 2)).result()
            self.assertEqual(made.call_args.kwargs["flags"], native.POOL_ISOLATED | flag)
            np.testing.assert_array_equal(values, 2)


class Jobs(WithPool):
    def test_results_arrive_in_the_callers_array_on_each_data_path(self):
        self.assertEqual([(d.id, d.is_gpu) for d in self.pool.devices], [("cpu0", False), ("gpu0", True)])
        x = np.arange(100_000, dtype=np.float32)
        for device, y in ("cpu0", np.zeros_like(x)), ("gpu0", self.pool.pinned(x.shape, x.dtype)):
            job = pdlb.Job(PROGRAM, device=device).launch("saxpy", x.size - 1, 2, pdlb.in_(x), pdlb.inout(y[1:]))
            result = self.run_job(job)
            self.assertEqual((result.name, result.status, result.device), ("saxpy", "done", device))
            self.assertGreater(result.predicted_s[device], 0)
            np.testing.assert_array_equal(y[1:], 2 * x[:-1])

    def test_passes_structs_vectors_and_numbers(self):
        ramp = np.array([(6, 0.5)], [("count", np.int32), ("step", np.float32)])[0]
        for struct in ramp, ramp.tobytes():
            out = np.zeros(4, np.uint64)
            self.run_job(
                pdlb.Job(PROGRAM).launch("values", 1, pdlb.out(out), struct, (1, 2, 3, 4), 2**64 - 1, np.int16(200))
            )
            self.assertEqual(out.tolist(), [3, 4, 2**64 - 1, 201])

    def test_takes_local_sizes_offsets_and_local_memory(self):
        a = np.arange(8, dtype=np.float32).reshape(2, 4)
        tile = pdlb.local(2, np.float32)
        self.run_job(pdlb.Job(PROGRAM).launch("reverse", (4, 1), pdlb.inout(a), tile, local=(2, 1), offset=(0, 1)))
        self.assertEqual(a.tolist(), [[0, 1, 2, 3], [5, 4, 7, 6]])

    def test_shared_and_kept_data_reach_later_jobs(self):
        first = pdlb.Job(PROGRAM)
        one, other = first.scratch(2, np.float32), first.scratch(2, np.float32)
        first.fill(one, 10).launch("saxpy", 2, 1, pdlb.shared(np.float32([1, 2])), one).swap(one, other)
        out = np.zeros(2, np.float32)
        self.pool.submit_many([first, pdlb.Job().copy(first.keep(other), pdlb.out(out))])[1].result()
        self.assertEqual(out.tolist(), [11, 12])

    def test_host_code_and_loops_see_the_data(self):
        a = np.zeros(1, np.float32)
        job = pdlb.Job(PROGRAM, device="gpu0")
        with job.repeat_while(lambda: a[0] < 20, 10, pdlb.in_(a)):
            job.launch("add", 1, pdlb.inout(a), 1).host(lambda: np.multiply(a, 2, out=a), pdlb.inout(a))
        self.run_job(job)
        self.assertEqual(a[0], 30)

    def test_what_host_code_raises_is_the_cause_of_the_failure(self):
        error = self.pool.submit(pdlb.Job(name="bad").host(lambda: 1 / 0)).exception()
        self.assertEqual(str(error), "job 'bad' failed: ZeroDivisionError: division by zero")
        self.assertIsInstance(error.__cause__, ZeroDivisionError)

    def test_an_array_of_the_wrong_type_fails_its_job_and_is_not_converted(self):
        doubles = np.ones(4)
        with self.assertRaisesRegex(pdlb.JobError, "argument 1 .* float, but .* holds double"):
            self.run_job(adding(doubles, 1))
        self.assertEqual(doubles.tolist(), [1] * 4)

    def test_refuses_what_is_wrong_in_itself(self):
        a = np.zeros((4, 4), np.float32)
        submitted = adding(a, 1)
        self.run_job(submitted)
        for message, call in [
            ("read-only", lambda: pdlb.out(np.frombuffer(b"1234", np.float32))),
            (">f4.*astype", lambda: pdlb.in_(a.view([("x", ">f4")]))),
            ("object", lambda: pdlb.in_(a.astype(object))),
            ("not list", lambda: pdlb.in_([1.0])),
            ("not MaskedArray", lambda: pdlb.in_(np.ma.array(a))),
            ("pdlb.in_", lambda: pdlb.Job().launch("add", 1, a)),
            ("does not fit", lambda: adding(a, 2**64)),
            ("cannot be -1", lambda: pdlb.Job().launch("add", -1)),
            ("as many extents", lambda: pdlb.Job().launch("add", (2, 2), local=2)),
            ("overlap", lambda: pdlb.Job().launch("add", 1, pdlb.in_(a), pdlb.out(a[1]))),
            ("has been submitted", lambda: self.pool.submit(submitted)),
            ("only once", lambda: self.pool.submit_many([pdlb.Job()] * 2)),
            ("absent.cl", lambda: pdlb.Program.from_file(Path("absent.cl"))),
            ("did you mean 'fcfs'", lambda: pdlb.Pool(policy="fcf")),
        ]:
            with self.subTest(message), self.assertRaisesRegex((pdlb.InputError, TypeError), message):
                call()

    def test_a_job_file_reports_exact_values_in_their_type_and_shape(self):
        buffers = {"a": {"type": "long3", "values": [[1, 2, "v"], [4, 5, 6]], "report": True}}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "jobs.json")
            path.write_text(json.dumps([{"name": "list", "params": {"v": 0}, "buffers": buffers}]))
            [future] = self.pool.submit_file(path, set={"v": 2**62 + 1})
        self.assertEqual(future.name, "list")
        self.assertEqual(future.result().values["a"].tolist(), [[1, 2, 2**62 + 1], [4, 5, 6]])


class Futures(WithPool):
    def test_work_with_concurrent_futures_from_many_threads(self):
        rows = np.zeros((200, 16), np.float32)
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            futures = list(threads.map(lambda i: self.pool.submit(adding(rows[i], i)), range(len(rows))))
        self.assertEqual(len(list(concurrent.futures.as_completed(futures))), len(rows))
        self.assertEqual(rows[:, -1].tolist(), list(range(len(rows))))

    def test_only_what_has_not_started_is_cancelled_and_what_follows_is_skipped(self):
        a = np.zeros(1, np.float32)
        running, opened = self.gate()
        queued = self.pool.submit(adding(a, 1, after=running))
        follower = self.pool.submit(adding(a, 1, after=[queued]))
        self.assertRaises(concurrent.futures.TimeoutError, queued.result, 0.001)
        self.assertEqual((running.cancel(), queued.cancel()), (False, True))
        opened.set()
        self.assertFalse(concurrent.futures.wait([running, queued, follower]).not_done)
        self.assertRaises(concurrent.futures.CancelledError, queued.result)
        self.assertEqual((follower.exception().result.status, a[0]), ("skipped", 0))

    def test_arrays_live_just_until_their_job_has_ended(self):
        a = np.zeros(1000, np.float32)
        watched = weakref.ref(a)
        running, opened = self.gate()
        self.pool.submit(adding(a, 1, after=running))
        del a
        gc.collect()
        self.assertIsNotNone(watched())
        opened.set()
        self.pool.wait_all()
        self.assertIsNone(watched())

    def test_a_future_that_ended_unobserved_is_like_any_other(self):
        a, called = np.zeros(1, np.float32), []
        future = self.pool.submit(adding(a, 1))
        self.pool.wait_all()
        self.assertIs(future.result().outputs[0], a)
        self.assertTrue(future.done())
        future.add_done_callback(called.append)
        self.assertEqual((called, future.exception(), future.cancel()), ([future], None, False))
        self.assertEqual(concurrent.futures.wait([future], 0).done, {future})

    def test_futures_complete_in_the_order_of_their_jobs_whether_or_not_they_are_observed(self):
        a, called = np.zeros(1, np.float32), []
        running, opened = self.gate()
        futures = [self.pool.submit(adding(a, 1, after=running)) for _ in range(40)]
        for observed, following in zip(futures[::2], futures[1::2], strict=True):
            observed.add_done_callback(lambda _, following=following: called.append(following.done()))
        opened.set()
        self.pool.wait_all()
        self.assertEqual(called, [False] * 20)

    def test_each_job_of_a_long_stream_can_be_cancelled_or_waited_for_at_once(self):
        held, free = np.zeros(1, np.float32), np.zeros((100, 1), np.float32)
        running, opened = self.gate()
        self.pool.submit(adding(held, 1, after=running))
        futures = [self.pool.submit(adding(held, 1)) for _ in range(100)]
        for row in free:
            self.pool.submit(adding(row, 1, device="gpu0"))
            last = self.pool.submit(adding(row, 1, device="gpu0"))
        self.assertEqual(last.result().outputs[0].tolist(), [2])
        futures += [self.pool.submit(adding(held, 1)) for _ in range(100)]
        self.assertTrue(futures[-1].cancel())
        futures += [self.pool.submit(adding(held, 1)) for _ in range(100)]
        self.pool.cancel_all()
        opened.set()
        self.pool.wait_all()
        self.assertEqual(held[0], 0)

    def test_a_long_stream_stops_at_max_unfinished(self):
        a, opened, submitted = np.zeros(1, np.float32), threading.Event(), []
        with pdlb.Pool(max_unfinished=100) as pool:
            pool.submit(pdlb.Job().host(opened.wait, pdlb.inout(a)))
            self.addCleanup(opened.set)
            for _ in range(99):
                pool.submit(adding(a, 1))
            more = threading.Thread(target=lambda: submitted.append(pool.submit(adding(a, 1))))
            more.start()
            more.join(0.2)
            was_submitted = bool(submitted)
            opened.set()
            more.join()
        self.assertEqual((was_submitted, a[0]), (False, 100))

    def test_jobs_leave_no_objects_behind(self):
        a = np.zeros((4, 4), np.float32)

        def run_jobs():
            for _ in range(400):
                self.pool.submit(adding(a, 1.0))
                self.pool.submit(adding(a.T, np.float32(1))).result()
                self.pool.submit(pdlb.Job(device="none").fill(pdlb.out(a), 1)).exception()
                self.assertRaises(TypeError, pdlb.Job().launch, "add", 1, pdlb.in_(a), a)
            self.pool.wait_all()
            gc.collect()
            return sys.getallocatedblocks(), sys.getrefcount(a)

        blocks, references = run_jobs()
        later_blocks, later_references = run_jobs()
        self.assertLess(later_blocks, blocks + 300)
        self.assertEqual(later_references, references)

    def test_a_blocked_submit_lets_other_threads_run(self):
        # The host code of the job that is in the way needs the interpreter lock in order to end.
        order = []
        with pdlb.Pool(max_unfinished=1) as pool:
            for number in range(5):
                pool.submit(pdlb.Job().host(lambda number=number: order.append(number)))
        self.assertEqual(order, list(range(5)))
        self.assertRaisesRegex(pdlb.InputError, "shut down", pool.submit, pdlb.Job())

    def test_shutting_down_waits_for_what_callbacks_submit(self):
        a = np.zeros(1, np.float32)

        def add_again(_):
            if a[0] < 10:
                self.pool.submit(adding(a, 1)).add_done_callback(add_again)

        add_again(None)
        self.pool.shutdown()
        self.assertEqual(a[0], 10)


class Exiting(unittest.TestCase):
    def run_python(self, code):
        script = "import os, signal, sys, threading, pdlb\n" + textwrap.dedent(code)
        return subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, timeout=120)

    def test_waits_for_the_jobs_of_a_pool_that_was_dropped(self):
        ended = self.run_python("""
            pdlb.Pool().submit(pdlb.Job().host(lambda: (threading.main_thread().join(), print("ran"))))
            left_open = pdlb.Pool()""")
        self.assertEqual((ended.stdout, ended.stderr, ended.returncode), ("ran\n", "", 0))

    def test_ctrl_c_cancels_what_has_not_started(self):
        ended = self.run_python("""
            submitted, cancelled = threading.Event(), threading.Event()
            def interrupt():
                submitted.wait()
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                cancelled.wait()
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with pdlb.Pool() as pool:
                second = pool.submit(pdlb.Job(after=pool.submit(pdlb.Job().host(interrupt))))
                second.add_done_callback(lambda future: (print(future.cancelled()), cancelled.set()))
                submitted.set()
                while not second.done():
                    cancelled.wait(0.01)""")
        self.assertEqual(ended.stdout, "True\n")
        self.assertTrue(ended.stderr.endswith("KeyboardInterrupt\n"), ended.stderr)

    def test_a_forked_child_gets_advice_and_does_not_hang(self):
        ended = self.run_python("""
            pool = pdlb.Pool()
            pool.submit(pdlb.Job()).result()
            if os.fork() == 0:
                pool.submit(pdlb.Job())
            os.wait()""")
        self.assertIn('"spawn"', ended.stderr)
        self.assertEqual(ended.returncode, 0)


if __name__ == "__main__":
    unittest.main()
