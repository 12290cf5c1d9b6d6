"""Streams of jobs, arrays that stay on a device, and what a terminal or a notebook shows of them."""

import contextlib
import functools
import importlib.util
import io
import itertools
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import unittest
import weakref
from pathlib import Path
from unittest import mock

import numpy as np

import pdlb
from pdlb._map import Window
from pool_environment import setUpModule  # noqa: F401

SOURCE = """
kernel void add(global float* a, float v) { a[get_global_id(0)] += v; }
kernel void mix(global float* a, global const float* b, global const float* weights, global float* turn) {
    size_t i = get_global_id(0);
    a[i] = a[i] * 0.5f + b[i] * weights[i % 4] + turn[1];
    if (i == 0) turn[0] += a[0];
}
kernel void last(global const float* a, global float* out) { out[0] = a[(1 << 18) - 1]; }
kernel void crash(global float* a) { __builtin_trap(); }
"""
PROGRAM = pdlb.Program.from_source(SOURCE)


def adding(array, amount, **options):
    return pdlb.Job(PROGRAM, **options).launch("add", array.size, pdlb.inout(array), amount)


def counting(size=4):
    return (adding(np.zeros(size, np.float32), number) for number in itertools.count())


class Map(unittest.TestCase):
    def setUp(self):
        self.pool = pdlb.Pool()
        self.addCleanup(self.pool.shutdown)

    def test_gives_results_in_order_and_takes_only_a_window_of_jobs_ahead(self):
        for options, most in ({}, 256), ({"window": 3}, 3):
            taken = itertools.count()
            results = self.pool.map((job for job in counting() if next(taken) >= 0), **options)
            self.assertEqual(next(taken), 0)
            self.assertEqual([r.outputs[0][0] for r in itertools.islice(results, 600)], list(range(600)))
            self.assertLessEqual(next(taken) - 1, 600 + most)

    def test_holds_few_large_arrays_at_once(self):
        arrays = weakref.WeakValueDictionary()

        def job(number):
            arrays[number] = array = np.zeros(1 << 18, np.float32)
            if number < 20:
                return adding(array, number)
            array.fill(number)
            return pdlb.Job(PROGRAM).launch("last", 1, pdlb.shared(array), pdlb.out(np.zeros(1, np.float32)))

        with pdlb.Pool(memory_bytes=6 << 20) as pool:
            for number, result in enumerate(pool.map(map(job, range(40)))):
                self.assertEqual(result.outputs[0][-1], number)
                self.assertLessEqual(len(arrays), 8)

    def test_outputs_are_the_written_arrays_in_the_order_first_passed(self):
        a, b, c = np.ones((3, 2), np.float32)
        job = pdlb.Job().copy(pdlb.in_(a), pdlb.out(b)).copy(pdlb.in_(c), pdlb.out(a)).fill(pdlb.inout(b), 3)
        (result,) = self.pool.map([job])
        self.assertEqual(list(map(id, result.outputs)), [id(a), id(b)])

    def test_no_job_overwrites_a_result_that_is_yet_to_be_seen(self):
        for count, given_as in itertools.product((1, 3), (iter, list)):
            arrays, seen = np.zeros((count, 64), np.float32), []
            jobs = (pdlb.Job().fill(pdlb.out(arrays[n % count, : n + 1]), n) for n in range(20))
            for result in self.pool.map(given_as(jobs)):
                time.sleep(0.005)
                seen.append(result.outputs[0].tolist())
            self.assertEqual(seen, [[n] * (n + 1) for n in range(20)])

    def test_a_generator_that_refills_what_its_jobs_write_gives_the_results_of_a_plain_loop(self):
        def reading(array):
            return pdlb.Job().copy(pdlb.in_(array), pdlb.out(np.empty_like(array)))

        def with_inout(seed):
            random, arrays = np.random.default_rng(seed), np.zeros((3, 64), "f4")
            yield adding(arrays[seed % 3], 1)
            for number in range(20):
                if random.random() < 0.7:
                    arrays[random.integers(3)] = random.choice([0, number])
                array = arrays[random.integers(3)]
                yield adding(array, 100) if random.random() < 0.7 else reading(array)

        def with_cleared_outputs(count):
            arrays = [np.zeros(64, "f4") for _ in range(count)]
            for number in range(12):
                arrays[number % count][:] = 0
                yield pdlb.Job(PROGRAM).launch("add", 64, pdlb.out(arrays[number % count]), number)

        for jobs, argument in itertools.product((with_inout, with_cleared_outputs), (1, 2, 3, 4)):
            expected = [self.pool.submit(job).result().outputs[0].tolist() for job in jobs(argument)]
            self.assertEqual([result.outputs[0].tolist() for result in self.pool.map(jobs(argument))], expected)

    def test_an_output_that_comes_again_unforeseen_is_an_error(self):
        header, array = np.zeros((2, 4), "f4")
        results = self.pool.map(pdlb.Job().fill(pdlb.out(each), 1) for each in (header, array, array))
        self.assertIs(next(results).outputs[0], header)
        self.assertRaisesRegex(pdlb.InputError, "write the same array.*window=1", next, results)

    def test_only_a_temporary_is_out_of_the_programs_reach(self):
        def count(*launches):
            job = functools.reduce(lambda job, add: add(job), launches, pdlb.Job(PROGRAM))
            return len(job._draft.reachable_outputs(job._calls))

        def twice(job):
            array = np.zeros(4, "f4")
            memory = pdlb.inout(array)
            return job.launch("add", 4, memory, 1).fill(memory, 2).launch("add", 4, pdlb.out(array), 1)

        def filling(make):
            return lambda job: job.fill(make(), 1)

        array, memory, data = np.zeros((2, 2), "f4"), pdlb.out(np.zeros(4, "f4")), bytearray(16)
        self.assertEqual(count(twice, filling(lambda: pdlb.out(np.zeros((2, 2), "f4").ravel()))), 0)
        self.assertEqual(count(filling(lambda: memory)), 1)
        for make in lambda: array, array.ravel, lambda: array.T[0], lambda: np.frombuffer(data, "f4"):
            self.assertEqual(count(twice, filling(lambda make=make: pdlb.out(make()))), 1)

    def test_fewer_large_jobs_are_taken_ahead_than_small_ones(self):
        def taken_ahead(size):
            window, jobs = Window(3, 256, 512 << 20, 40), 0
            while window.has_room(jobs, jobs * size):
                jobs += 1
            return jobs

        self.assertEqual([taken_ahead(mib << 18) for mib in (1, 4, 32, 256, 4096)], [256, 128, 40, 8, 3])

    def test_a_generator_runs_ahead_unless_it_could_refill_an_array(self):
        rows = np.zeros((40, 4), "f4")

        def jobs_ahead(make_job, **options):
            taken = []
            results = self.pool.map((taken.append(None) or make_job(row) for row in rows), **options)
            return [len(taken) - number for number, _ in enumerate(results)][:2]

        with self.assertLogs("pdlb") as log:
            self.assertEqual(jobs_ahead(lambda row: adding(row, 1)), [1, 1])
        self.assertRegex(log.output[0], "one job at a time.*window")
        first, second = jobs_ahead(lambda row: pdlb.Job().fill(pdlb.out(row), 1))
        self.assertEqual((first, second > 1), (1, True))
        self.assertGreater(jobs_ahead(lambda row: adding(row.copy(), 1))[0], 1)
        self.assertGreater(jobs_ahead(lambda row: adding(row, 1), window=8)[0], 1)

    def refilled(self, frames, wrap=pdlb.in_, before_refill=lambda: None):
        for first in range(0, 12, len(frames)):
            before_refill()
            for number, frame in enumerate(frames, first):
                frame[...] = number
            yield from (pdlb.Job().copy(wrap(frame), pdlb.out(np.empty_like(frame))) for frame in frames)

    def test_an_input_that_is_refilled_too_soon_is_an_error(self):
        for frames, wrap in itertools.product(
            (np.zeros((1, 3), "f4"), np.zeros((3, 64, 64), "i2"), np.zeros((2, 99, 99), "f4")[:, 1:, ::2]),
            (pdlb.in_, pdlb.shared),
        ):
            with self.assertRaisesRegex(pdlb.InputError, r"input of job .* was changed.*a\.copy\(\)"):
                for number, result in enumerate(self.pool.map(self.refilled(frames, wrap), window=12)):
                    self.assertTrue((result.outputs[0] == number).all())

    def test_so_is_one_of_which_only_an_element_changes(self):
        def jobs(array):
            for number in range(1, 12):
                array[number] = 1
                yield pdlb.Job().copy(pdlb.in_(array), pdlb.out(np.empty_like(array)))

        self.assertRaisesRegex(pdlb.InputError, "was changed", list, self.pool.map(jobs(np.zeros(100_000, "f4"))))

    def test_an_input_may_be_refilled_once_its_job_has_ended(self):
        frames = np.zeros((1, 2000), "f4")
        for results in (
            self.pool.map(self.refilled(frames), window=1),
            self.pool.map(self.refilled(frames, lambda frame: pdlb.in_(frame.copy()))),
            self.pool.map(self.refilled(frames, before_refill=self.pool.wait_all)),
        ):
            self.assertEqual([result.outputs[0][-1] for result in results], list(range(12)))

    def test_jobs_may_change_the_inputs_of_a_map(self):
        memory = bytearray(4)
        a, alias = np.frombuffer(memory, "f4"), np.frombuffer(memory, "f4")

        def reading():
            return pdlb.Job().copy(pdlb.in_(alias), pdlb.out(np.empty(1, "f4")))

        results = list(self.pool.map([reading(), adding(a, 1), reading()]))
        self.assertEqual([result.outputs[0][0] for result in results], [0, 1, 1])
        self.pool.submit(adding(a, 1).host(lambda: time.sleep(0.1)))
        self.assertEqual([result.outputs[0][0] for result in self.pool.map([reading()])], [2])

    def test_inputs_with_padding_or_nans_have_not_changed(self):
        for a in np.ones(4000, np.dtype("u1,f8", align=True)), np.full(4000, np.nan):
            jobs = (pdlb.Job().copy(pdlb.in_(a), pdlb.out(np.empty_like(a))) for _ in range(20))
            self.assertEqual([result.status for result in self.pool.map(jobs)], ["done"] * 20)

    def test_a_failure_comes_in_its_place(self):
        def jobs():
            yield from (adding(np.zeros(1, dtype), 1) for dtype in ("f4", "f8", "f4"))
            raise OSError("no more frames")

        results = self.pool.map(jobs())
        self.assertEqual(next(results).status, "done")
        self.assertRaisesRegex(pdlb.JobError, "holds double", next, results)
        results = self.pool.map(jobs(), return_failures=True)
        ends = [(result.status, len(result.outputs)) for result in itertools.islice(results, 3)]
        self.assertEqual(ends, [("done", 1), ("failed", 0), ("done", 1)])
        self.assertRaisesRegex(OSError, "no more frames", next, results)
        self.assertRaisesRegex(TypeError, "must be a pdlb.Job", list, self.pool.map([1]))

    def test_ending_early_cancels_what_has_not_started(self):
        a, opened = np.zeros((5, 1), np.float32), threading.Event()
        gate = self.pool.submit(pdlb.Job(device="cpu0").host(opened.wait))
        results = self.pool.map([pdlb.Job(device="gpu0"), *(adding(row, 1, after=gate) for row in a)])
        next(results)
        results.close()
        opened.set()
        self.pool.wait_all()
        self.assertFalse(a.any())

    def test_an_error_comes_once_what_has_started_has_ended(self):
        started, ended = threading.Event(), []
        slow = pdlb.Job(device="gpu0").host(lambda: (started.set(), time.sleep(0.3), ended.append(True)))
        failing = pdlb.Job(device="cpu0").host(lambda: (started.wait(), 1 / 0))
        self.assertRaisesRegex(pdlb.JobError, "ZeroDivision", list, self.pool.map([failing, slow]))
        self.assertEqual(ended, [True])

    def test_one_that_is_dropped_waits_for_nothing(self):
        started, opened = threading.Event(), threading.Event()
        stuck = pdlb.Job(device="gpu0").host(lambda: (started.set(), opened.wait(60)))
        ended = []
        for _ in self.pool.map([pdlb.Job(device="cpu0").host(started.wait), stuck.host(lambda: ended.append(True))]):
            break
        self.assertEqual(ended, [])
        opened.set()

    def test_one_that_has_failed_can_be_run_again(self):
        rows = np.zeros((8, 16), np.float32)

        def typos():
            for row in rows:
                yield pdlb.Job(PROGRAM).launch("ad", 16, pdlb.inout(row), 1)

        self.assertRaisesRegex(pdlb.JobError, "'ad'", list, self.pool.map(typos()))
        list(self.pool.map(adding(row, 1) for row in rows))
        self.assertEqual(rows.tolist(), [[1] * 16] * 8)

    def test_progress_suits_a_terminal_and_a_log(self):
        for is_terminal, pattern in (True, r"^\x1b\[K\[ {24}\] 0/3 jobs.*\r.*\[#{24}\] 3/3 jobs"), (False, "^pdlb: "):
            stream = io.StringIO()
            stream.isatty = lambda answer=is_terminal: answer
            with contextlib.redirect_stderr(stream):
                list(self.pool.map(list(itertools.islice(counting(), 3)), progress=True))
            self.assertRegex(stream.getvalue(), pattern)
            self.assertRegex(stream.getvalue(), r"3/3 jobs, [\d:]+, \S+/s\n\Z")

    def test_the_report_outlives_the_pool_and_keeps_names_as_text(self):
        name = '"><script>alert(1)</script>'
        list(self.pool.map([adding(np.zeros(1, "f4"), 1), adding(np.zeros(1), 1, name=name)], return_failures=True))
        self.pool.shutdown()
        self.assertIn("2 jobs: 1 done, 1 failed", str(self.pool.report))
        self.assertNotIn("<script", self.pool._repr_html_())
        with tempfile.TemporaryDirectory() as folder:
            self.pool.report.save(Path(folder, "run.json"))
            jobs = json.loads(Path(folder, "run.json").read_text())["jobs"]
        self.assertEqual({job["name"]: job["status"] for job in jobs}, {"add": "done", name: "failed"})


class DroppedFutures(unittest.TestCase):
    def test_one_that_is_taken_back_while_it_is_finalized_keeps_its_result(self):
        taken = []
        with mock.patch.object(pdlb.Future, "__del__", lambda future: taken.append(future)), pdlb.Pool() as pool:
            for number in range(50):
                pool.submit(pdlb.Job(PROGRAM, name=str(number)).launch("add", 4, pdlb.inout(np.ones(4, "f4")), 1))
        self.assertLessEqual({str(number) for number in range(50)}, {future.name for future in taken})


class KeptBuffers(unittest.TestCase):
    SOLVER = """
        import sys, numpy as np, pdlb
        program = pdlb.Program.from_source(sys.argv[1])
        def solve(pool, interrupt):
            weights = np.float32([0.25, 0.125, 0.5, 0.0625])
            shared = pdlb.shared(weights)
            x, y = pool.upload(np.arange(20000, dtype="f4")), pool.upload(np.ones((100, 200), "f4"))
            turn, seen = np.zeros(2, "f4"), []
            for step in range(300):
                turn[1] = step % 7
                job = pdlb.Job(program).launch("mix", 20000, x, y, shared, pdlb.inout(turn))
                seen.append(pool.submit(job).result().device)
                x, y = y, x
                if step == 5:
                    pool.submit(pdlb.Job(program).launch("add", 4, pdlb.inout(weights), -0.0625)).result()
                if step in (10, 11, 290):
                    interrupt(x)
            return pool.download(x).tobytes(), pool.download(y).tobytes(), turn.tobytes()
        def crash(kept):
            assert "crashed" in str(pool.submit(pdlb.Job(program).launch("crash", 1, kept)).exception())
        with pdlb.Pool() as pool:
            expected = solve(pool, id)
            print("uninterrupted", file=sys.stderr)
            assert solve(pool, lambda _: pool.abort()) == expected
            assert solve(pool, crash) == expected"""

    def run_logged(self, script):
        command = [sys.executable, "-B", "-c", textwrap.dedent(script), SOURCE]
        ended = subprocess.run(command, env={**os.environ, "PDLB_LOG": "info"}, capture_output=True, text=True)
        self.assertEqual(ended.returncode, 0, ended.stderr[-3000:])
        return ended

    def test_a_solver_copies_no_step_to_the_client_and_survives_its_worker(self):
        ended = self.run_logged(self.SOLVER)
        before, after = ended.stderr.split("uninterrupted")
        # The last stretch has 279 steps. They are copied after 256, so the rest are replayed.
        self.assertEqual(before.count("is replayed"), 0)
        self.assertIn(after.count("'mix' is replayed"), range(2 * (12 + 20), 2 * (12 + 30)))

    def test_a_replay_needs_no_more_memory_than_its_job(self):
        with pdlb.Pool(memory_bytes=13 << 20) as pool:
            one, other = (pool.upload(np.full(1 << 20, value, np.float32)) for value in (1, 2))
            pool.submit(pdlb.Job(PROGRAM).launch("add", 1 << 20, one, 10).launch("add", 1 << 20, other, 20)).result()
            pool.abort()
            self.assertEqual((pool.download(one)[-1], pool.download(other)[-1]), (11, 22))

    def test_what_was_downloaded_is_not_replayed(self):
        script = """
            import sys, numpy as np, pdlb
            with pdlb.Pool() as pool:
                kept = pool.upload(np.zeros(20000, "f4"))
                pool.submit(pdlb.Job(pdlb.Program.from_source(sys.argv[1])).launch("add", 20000, kept, 3))
                pool.download(kept)
                pool.abort()
                print(pool.download(kept)[-1])"""
        ended = self.run_logged(script)
        self.assertEqual((ended.stdout, ended.stderr.count("is replayed")), ("3.0\n", 0))

    def test_a_job_with_atomics_is_never_replayed(self):
        script = """
            import numpy as np, pdlb
            source = "kernel void take(global int* a) { a[1 + atomic_inc(a)] = get_global_id(0); }"
            with pdlb.Pool() as pool:
                kept = pool.upload(np.zeros(20001, "i4"))
                pool.submit(pdlb.Job(pdlb.Program.from_source(source)).launch("take", 20000, kept)).result()
                pool.abort()
                print(sorted(pool.download(kept)[1:]) == list(range(20000)))"""
        ended = self.run_logged(script)
        self.assertEqual((ended.stdout, ended.stderr.count("is replayed")), ("True\n", 0))

    def test_a_download_spares_the_fields_that_a_view_leaves_out(self):
        records = np.ones(3, [("x", "f4"), ("y", "f4")])
        with pdlb.Pool() as pool:
            pool.download(pool.upload(np.zeros(3, records[["x"]].dtype)), records[["x"]])
        self.assertEqual(records.tolist(), [(0, 1)] * 3)

    def test_steps_run_where_the_buffer_lies_and_it_comes_back_in_its_shape(self):
        for isolated in True, False:
            with pdlb.Pool(isolated=isolated, learn=False) as pool:
                start = np.arange(1 << 20, dtype=np.float32).reshape(512, -1).T
                kept = pool.upload(start)
                moved = pool.submit(pdlb.Job(PROGRAM).launch("add", start.size, kept, 1)).result()
                self.assertEqual(moved.device, "gpu0")
                np.testing.assert_array_equal(pool.download(kept), start + 1)
                self.assertRaisesRegex(pdlb.InputError, "same type", pool.download, kept, np.zeros(3, np.float32))


@unittest.skipUnless(
    importlib.util.find_spec("ipykernel") or os.environ.get("PDLB_TEST_NEEDS_CLIENTS"), "needs python3-ipykernel"
)
class Notebook(unittest.TestCase):
    def test_a_jupyter_kernel_shows_the_progress_the_summary_and_the_timeline(self):
        from jupyter_client.manager import start_new_kernel

        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        manager, client = start_new_kernel(env={**os.environ, "IPYTHONDIR": folder.name})
        self.addCleanup(manager.shutdown_kernel, now=True)
        self.addCleanup(client.stop_channels)
        messages = []
        cell = f"""
            import numpy as np, pdlb
            program = pdlb.Program.from_source({SOURCE!r})
            jobs = [pdlb.Job(program).launch("add", 4, pdlb.inout(np.zeros(4, "f4")), 1) for _ in range(5)]
            with pdlb.Pool() as pool:
                results = list(pool.map(jobs, progress=True))
            pool"""
        reply = client.execute_interactive(textwrap.dedent(cell), output_hook=messages.append, timeout=120)
        self.assertEqual(reply["content"]["status"], "ok", reply["content"])
        shown = {message["msg_type"]: message["content"].get("data", {}).get("text/html") for message in messages}
        self.assertRegex(shown["update_display_data"], '<progress value="1.0000"></progress> 5/5 jobs')
        self.assertRegex(shown["execute_result"], "(?s)5 jobs: 5 done.*<iframe.*id=&quot;timeline")


if __name__ == "__main__":
    unittest.main()
