"""Arrays of any layout, images, and pickles."""

import copy
import itertools
import multiprocessing
import pickle
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np

import pdlb
from pdlb._core import address_of
from pool_environment import setUpModule  # noqa: F401

SOURCE = """
kernel void number(global float* a) { a[get_global_id(0)] += get_global_id(0); }
kernel void add(global const float* x, global float* y) { y[get_global_id(0)] += x[get_global_id(0)]; }
typedef struct { float value; } Box;
kernel void set(Box box, global float* a) { a[get_global_id(0)] = box.value; }
kernel void resample(read_only image2d_t from, sampler_t sampler, float shift, write_only image2d_t to) {
    int2 at = {get_global_id(0), get_global_id(1)};
    write_imagef(to, at, read_imagef(from, sampler, convert_float2(at) + (float2)(0.5f + shift, 0.5f)));
}
kernel void mirror(read_only image2d_t from, write_only image2d_t to) {
    int2 at = {get_global_id(0), get_global_id(1)};
    write_imageui(to, at, read_imageui(from, (int2)(get_image_width(from) - 1 - at.x, at.y)));
}
"""
PROGRAM = pdlb.Program.from_source(SOURCE)


def numbering(array, **options):
    return pdlb.Job(PROGRAM, **options).launch("number", array.size, pdlb.inout(array))


def random_view(random, array):
    for axis, extent in enumerate(array.shape):
        start = int(random.integers(extent))
        array = array[(slice(None),) * axis + (slice(start, None, int(random.choice([1, 1, 2, -1, -3]))),)]
    return array.transpose(random.permutation(array.ndim))


class WithPools(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.pools = [pdlb.Pool(isolated=isolated) for isolated in (True, False)]
        for pool in cls.pools:
            cls.addClassCleanup(pool.shutdown)

    def places(self):
        for pool in self.pools:
            for device in "cpu0", "gpu0":
                yield pool, device


class Layouts(WithPools):
    def test_the_address_is_numpys(self):
        for array in np.zeros(3), np.zeros((3, 4))[1:, ::-1], np.zeros(0):
            self.assertEqual(address_of(array), array.ctypes.data)

    def test_random_views_of_one_array_are_updated_in_the_order_of_submission(self):
        for seed, (pool, device) in enumerate(self.places()):
            actual = np.zeros((40, 31, 50), np.float32, order="CF"[seed % 2])
            expected = actual.copy()
            ours, theirs = np.random.default_rng(seed), np.random.default_rng(seed)
            futures = [pool.submit(numbering(random_view(ours, actual), device=device)) for _ in range(40)]
            for future in futures:
                view = random_view(theirs, expected)
                view += np.arange(view.size, dtype=np.float32).reshape(view.shape)
                future.result()
            np.testing.assert_array_equal(actual, expected)

    def test_every_type_crosses_in_each_layout_and_byte_order(self):
        record = np.dtype([("id", "u1"), ("at", "f4", 3), ("mass", "f8")], align=True)
        random = np.random.default_rng(1)
        for dtype in map(np.dtype, ["u1", "i2", "f4", "f8", "c8", "c16", ">u2", ">f8", ">c8", record]):
            native = dtype.newbyteorder("=")
            whole = random.integers(0, 60, (90, 70 * dtype.itemsize), np.uint8).view(dtype)
            for source in whole, whole.T, whole[::-2, 3:], np.broadcast_to(whole[0], (5, 70)), whole[:0, ::2]:
                packed, back = np.zeros(source.shape, native), np.zeros(source.shape, dtype, order="F")
                job = pdlb.Job().copy(pdlb.in_(source), pdlb.out(packed)).copy(pdlb.in_(packed), pdlb.out(back))
                self.pools[0].submit(job).result()
                np.testing.assert_array_equal(packed, source)
                np.testing.assert_array_equal(back, source)

    def test_interleaved_views_share_a_job_and_overlapping_ones_do_not(self):
        z = np.array([1 + 10j, 2 + 20j, 3 + 30j], np.complex64)
        job = pdlb.Job(PROGRAM).launch("add", 2, pdlb.in_(z.real), pdlb.out(z.imag))
        job.launch("number", 3, pdlb.inout(z.imag))
        (output,) = self.pools[0].submit(job).result().outputs
        self.assertEqual((z.tolist(), output.tolist()), ([1 + 11j, 2 + 23j, 3 + 32j], [11, 23, 32]))
        a = np.zeros((4, 4), np.float32)
        for read, written in (a.T, a), (a, a.T), (a[:, 0], a[0]), (a[::2], a[:, ::2]):
            with self.assertRaisesRegex(pdlb.InputError, "overlap"):
                pdlb.Job(PROGRAM).launch("add", 1, pdlb.in_(read), pdlb.out(written))
        with self.assertRaisesRegex(pdlb.InputError, "one address"):
            numbering(np.lib.stride_tricks.as_strided(a, (4, 4), (0, 4)))

    def test_host_code_sees_and_changes_a_strided_array(self):
        for pool, device in self.places():
            a = np.zeros((3, 2), np.float32)
            column = a[:, 1]
            job = pdlb.Job(PROGRAM, device=device)
            with job.repeat_while(lambda column=column: column[2] < 20, 10, pdlb.in_(column)):
                job.launch("number", 3, pdlb.inout(column))
                job.host(lambda column=column: np.multiply(column, 2, out=column), pdlb.inout(column))
            pool.submit(job).result()
            self.assertEqual(a.tolist(), [[0, 0], [0, 14], [0, 28]])

    def test_a_strided_array_is_read_only_once_the_jobs_in_after_have_ended(self):
        for pool in self.pools:
            a, opened = np.zeros(4, np.float32), threading.Event()
            first = pool.submit(pdlb.Job().host(lambda a=a, opened=opened: (opened.wait(), a.fill(5))))
            second = pool.submit(numbering(a[::2], after=first))
            cancelled = pool.submit(numbering(a[1::2], after=first))
            self.assertTrue(cancelled.cancel())
            opened.set()
            second.result()
            pool.wait_all()
            self.assertEqual(a.tolist(), [5, 5, 6, 5])

    def test_shared_strided_data_follows_the_jobs_that_write_it(self):
        for pool, device in self.places():
            a, sums = np.zeros((2, 3), np.float32), np.zeros((3, 2), np.float32)
            transposed = pdlb.shared(a.T)
            for _ in range(2):
                pool.submit(numbering(a))
                last = pool.submit(pdlb.Job(PROGRAM, device=device).launch("add", 6, transposed, pdlb.inout(sums)))
            last.result()
            self.assertEqual(sums.tolist(), [[0, 9], [3, 12], [6, 15]])

    def test_memory_maps_are_read_and_written(self):
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "x.npy"), np.arange(12, dtype=np.float32).reshape(3, 4))
            for pool, device in self.places():
                x = np.load(Path(folder, "x.npy"), mmap_mode="r")
                y = np.lib.format.open_memmap(Path(folder, "y.npy"), "w+", np.float32, (4, 3))
                job = pdlb.Job(PROGRAM, device=device).launch("add", 12, pdlb.in_(x), pdlb.inout(y.T))
                pool.submit(job.launch("number", 12, pdlb.in_(x))).result()
                self.assertEqual(np.load(Path(folder, "y.npy")).T.tolist(), x.tolist())
                self.assertEqual(x.sum(), 66)

    def test_a_fill_or_a_copy_spares_the_fields_that_a_view_leaves_out(self):
        a = np.ones(3, [("x", "f4"), ("y", "f4"), ("id", "i4")])
        some = pdlb.out(a[["x", "y"]])
        self.assertRaisesRegex(pdlb.InputError, "one at a time", pdlb.Job().fill, some, 0)
        self.assertRaisesRegex(pdlb.InputError, "one at a time", pdlb.Job().copy, pdlb.in_(a.copy()[["x", "y"]]), some)
        self.pools[0].submit(pdlb.Job().fill(pdlb.out(a["x"]), 0)).result()
        self.assertEqual(a.tolist(), [(0, 1, 1)] * 3)

    def test_a_column_that_is_written_does_not_hide_the_failure_of_another(self):
        a, b = np.zeros((2, 4, 4), np.float32)
        kernels = "number", "no_such_kernel", "number", "number"
        pool = self.pools[0]
        writers = [pdlb.Job(PROGRAM).launch(kernel, 4, pdlb.out(a[:, at])) for at, kernel in enumerate(kernels)]
        failure = pool.submit_many(writers)[1]
        readers = pool.submit_many(pdlb.Job().copy(pdlb.in_(x), pdlb.out(y)) for x, y in zip(a, b, strict=True))
        self.assertEqual([reader.exception().result.status for reader in readers], ["skipped"] * 4)
        self.assertRaisesRegex(pdlb.JobError, "no_such_kernel", failure.result)


class Staging(WithPools):
    def test_arrays_of_about_a_slots_size_pass_each_other_intact(self):
        random = np.random.default_rng(1)
        for pool in self.pools * 4:
            sizes = random.choice([1000, 1 << 20, (2 << 20) + 1, 3 << 20, 4 << 20, (6 << 20) + 5], 4)
            inputs = [random.integers(0, 256, size, np.uint8) for size in sizes]
            outputs = [np.zeros_like(array) for array in inputs]
            job = pdlb.Job(device="gpu")
            for source, target in zip(inputs, outputs, strict=True):
                job.copy(pdlb.in_(source), pdlb.inout(target))
                if random.random() < 0.3:
                    job.host(lambda array=target: np.invert(array, out=array), pdlb.inout(target))
                    job.host(lambda array=target: np.invert(array, out=array), pdlb.inout(target))
            pool.submit(job).result()
            self.assertTrue(all(map(np.array_equal, inputs, outputs)), sizes)


class Images(WithPools):
    def test_half_pixels_are_right_or_refused(self):
        for channels in (), (2,), (4,):
            pixels, result = np.full((2, 3, *channels), 1.5, np.float16), np.zeros((2, 3, *channels), np.float16)
            images = pdlb.image(pdlb.in_(pixels)), pdlb.image(pdlb.out(result))
            job = pdlb.Job(PROGRAM).launch("resample", (3, 2), images[0], pdlb.sampler(), 0.0, images[1])
            if error := self.pools[0].submit(job).exception():
                self.assertRegex(str(error), "holds half2?, and the device has no such images")
            else:
                np.testing.assert_array_equal(result, pixels)

    def test_a_sampler_interpolates_and_clamps(self):
        ramp = np.float32([[0, 2, 4], [10, 12, 14]])
        for pool, device in self.places():
            for sampler, shift, expected in (
                (pdlb.sampler("linear"), 0.5, [[1, 3, 4], [11, 13, 14]]),
                (pdlb.sampler(address="clamp"), 1, [[2, 4, 0], [12, 14, 0]]),
            ):
                result = np.zeros((2, 3), np.float32, order="F")
                images = pdlb.image(pdlb.shared(ramp)), pdlb.image(pdlb.out(result))
                job = pdlb.Job(PROGRAM, device=device).launch("resample", (3, 2), images[0], sampler, shift, images[1])
                pool.submit(job).result()
                self.assertEqual(result.tolist(), expected)

    def test_integer_pixels_pass_through_scratch_and_kept_buffers(self):
        pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
        for pool, device in self.places():
            kept = pool.upload(np.zeros_like(pixels))
            job = pdlb.Job(PROGRAM, device=device)
            chain = pdlb.in_(pixels), job.scratch(pixels.shape, np.uint8), job.scratch(pixels.shape, np.uint8), kept
            for pair in itertools.pairwise(chain):
                job.launch("mirror", (3, 2), *(pdlb.image(buffer, integer=True) for buffer in pair))
            pool.submit(job.swap(chain[1], job.scratch(pixels.shape, np.uint8)))
            np.testing.assert_array_equal(pool.download(kept), pixels[:, ::-1])

    def test_what_is_no_image_is_refused(self):
        flat, rgb = pdlb.in_(np.zeros(4, np.uint8)), pdlb.image(pdlb.in_(np.zeros((2, 2, 3), np.uint8)))
        fractions = pdlb.image(pdlb.inout(np.zeros((2, 2), np.uint8)))
        for message, call in [
            ("shape is", lambda: pdlb.image(flat)),
            ("1, 2 or 4 channels", lambda: pdlb.Job().launch("mirror", 1, rgb)),
            ("normalized", lambda: pdlb.Job().launch("mirror", 1, pdlb.sampler(address="repeat"))),
            ("not 'cubic'", lambda: pdlb.sampler("cubic")),
        ]:
            self.assertRaisesRegex(pdlb.InputError, message, call)
        for message, argument in ("pdlb's `image`", flat), ("as integers", fractions):
            future = self.pools[0].submit(pdlb.Job(PROGRAM).launch("mirror", (2, 2), argument, argument))
            self.assertRaisesRegex(pdlb.JobError, message, future.result)


def run_in_a_pool(job):
    with pdlb.Pool() as pool:
        return pool.submit(job).result()


class Pickles(WithPools):
    def test_a_program_needs_none_of_its_files(self):
        for include in '#include "v.h"', '#define NAME "v.h"\n#include NAME':
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "v.h").write_bytes(b"// caf\xe9\n#define V (W + 1)\n")
                Path(folder, "k.cl").write_text(include + "\nkernel void k(global int* a) { a[0] = V; }")
                saved = pickle.dumps(pdlb.Program.from_file(Path(folder, "k.cl"), defines={"W": 6}))
            job = pdlb.Job(pickle.loads(saved)).launch("k", 1, pdlb.out(np.zeros(1, np.int32)))
            self.assertEqual(self.pools[0].submit(job).result().outputs[0][0], 7)
        self.assertRaisesRegex(pdlb.InputError, "not a program", pdlb.Program.from_bytes, PROGRAM.to_bytes()[:-9])

    def test_a_job_keeps_its_steps_and_which_views_are_one_buffer(self):
        for dtype in "<f4", ">f4":
            a = np.ones((2, 6), dtype)
            job = pdlb.Job(PROGRAM, name="steps", device="gpu0", timeout=50)
            one, other = job.scratch(6, np.float32), job.scratch(6, np.float32)
            job.fill(one, 2).swap(one, other).launch("add", 6, pdlb.shared(a[0]), other)
            job.launch("add", 6, other, pdlb.inout(a[1])).launch("number", 4, pdlb.inout(a[1]), local=2, offset=2)
            job.copy(pdlb.in_(a[1]), pdlb.out(np.zeros((3, 2), np.float32).T))
            buffers = []
            apart = pickle.dumps(job, 5, buffer_callback=buffers.append)
            copies = pickle.loads(pickle.dumps(job, 4)), pickle.loads(apart, buffers=[bytes(b.raw()) for b in buffers])
            for each in *copies, copy.deepcopy(job), job:
                self.assertEqual(a[1, 0], 1)
                result = self.pools[0].submit(each).result()
                self.assertEqual((result.name, result.device), ("steps", "gpu0"))
                self.assertEqual([x.tolist() for x in result.outputs], [[4, 4, 6, 7, 8, 9], [[4, 4, 6], [7, 8, 9]]])

    def test_a_record_keeps_the_value_that_it_had_at_its_launch(self):
        records, result = np.zeros(1, [("value", "f4")]), np.zeros(2, np.float32)
        job = pdlb.Job(PROGRAM)
        for index in range(2):
            records["value"] = index + 5
            job.launch("set", 1, records[0], pdlb.out(result), offset=index)
        self.assertEqual(self.pools[0].submit(copy.deepcopy(job)).result().outputs[0].tolist(), [5, 6])

    def test_what_belongs_to_this_process_is_refused(self):
        pool = self.pools[0]
        submitted = pdlb.Job()
        future = pool.submit(submitted)
        for message, thing in [
            ("host code", pdlb.Job().host(print)),
            ("comes after", pdlb.Job(after=future)),
            ("kept buffer", pdlb.Job().fill(pool.upload(np.zeros(1)), 1)),
            ("has been submitted", submitted),
        ]:
            self.assertRaisesRegex((TypeError, pdlb.InputError), message, pickle.dumps, thing)

    def test_jobs_and_their_results_cross_to_multiprocessing_workers(self):
        jobs = [numbering(np.full(3, number, np.float32)) for number in range(2)]
        with multiprocessing.get_context("spawn").Pool(1) as workers:
            results = workers.map(run_in_a_pool, jobs)
            self.assertEqual([result.outputs[0].tolist() for result in results], [[0, 1, 2], [1, 2, 3]])
            with self.assertRaisesRegex(pdlb.JobError, "holds double"):
                workers.apply(run_in_a_pool, [numbering(np.zeros(1))])


if __name__ == "__main__":
    unittest.main()
