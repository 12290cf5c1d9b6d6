"""Pictures, images and the image workloads, through pdlb-run, on a device of each data path.

With PDLB_TEST_REAL_GPU set, the second device is the machine's own GPU, and no stand-in.
"""

import itertools
import json
import os
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import references
from references import chunk, png_of, samples_of

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ["PDLB_BINARY_DIR"])
DEVICES = ["cpu", "gpu"]
RANDOM = np.random.default_rng(1)
HOME = tempfile.TemporaryDirectory()
os.environ["PDLB_HOME"] = HOME.name
if "PDLB_TEST_REAL_GPU" not in os.environ:
    os.environ.update(POCL_DEVICES="basic pthread", PDLB_TREAT_AS_GPU="cpu1")

KERNELS = """
kernel void shift(read_only image2d_t from, write_only image2d_t to, sampler_t sampler, float2 by, float2 unit) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, (convert_float2(at) + 0.5f + by) * unit));
}
kernel void halve(global uchar4* pixels) { pixels[get_global_id(0)] /= (uchar)2; }
"""
INTEGER_KERNEL = """
kernel void mark(read_only image2d_t from, write_only image2d_t to) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(to, at, read_imageui(from, at) | 3);
}
"""


def noise(*shape, depth=8):
    return RANDOM.integers(0, 2**depth, shape)


def only_buffer(buffer, **keys):
    return {"buffers": {"a": {**buffer, **keys}}}


class Folder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, contents):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(contents)

    def load(self, name):
        return np.load(self.folder / name) if name.endswith(".npy") else samples_of((self.folder / name).read_bytes())

    def command(self, *arguments, status=0):
        result = subprocess.run([BUILD / "bin/pdlb-run", *arguments], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stderr

    def run_jobs(self, jobs, *options, status=0):
        self.write("jobs.json", json.dumps(jobs).encode())
        self.command("jobs.json", "--report", "report.json", *options, status=status)
        return json.loads((self.folder / "report.json").read_text())["jobs"]


class Pictures(Folder):
    def test_every_kind_of_png_gives_its_pixels_in_every_type(self):
        expected = {}
        depths = {0: [1, 2, 4, 8, 16], 2: [8, 16], 3: [1, 2, 4, 8], 4: [8, 16], 6: [8, 16]}
        for colour, interlaced, keyed in itertools.product(depths, [False, True], [False, True]):
            for depth in depths[colour] if colour < 4 or not keyed else []:
                samples = noise(5, 11, references.CHANNELS[colour], depth=depth)
                values, extra = samples / (2**depth - 1), chunk(b"gAMA", struct.pack(">I", 35000))
                if colour == 3:
                    palette = noise(2**depth, 4).astype(np.uint8)
                    extra += chunk(b"PLTE", palette[:, :3].tobytes()) + keyed * chunk(b"tRNS", palette[:, 3].tobytes())
                    values = palette[samples[..., 0], : 3 + keyed] / 255
                elif keyed:
                    extra += chunk(b"tRNS", samples[2, 3].astype(">u2").tobytes())
                    values = np.dstack([values, (samples != samples[2, 3]).any(axis=2)])
                if values.shape[2] % 2:
                    values = np.dstack([values, np.ones((5, 11))])
                name = f"{colour}-{depth}-{interlaced}-{keyed}"
                expected[name] = values[..., [0, 0, 0, 1]] if values.shape[2] == 2 else values
                self.write(f"in/{name}.png", png_of(samples, colour, depth, interlaced, extra))
        types = {"uchar4": 255, "ushort4": 65535, "float4": 1, "uchar": 255, "ushort2": 65535, "double3": 1, "half": 1}
        buffers = {name: {"file": "{path}", "type": name, "save": f"{{stem}}-{name}.npy"} for name in types}
        self.run_jobs([{"each": "in/*.png", "buffers": buffers}])
        for (name, rgba), (kind, white) in itertools.product(expected.items(), types.items()):
            grey = rgba[..., :3] @ [0.299, 0.587, 0.114]
            right = {"4": rgba, "3": rgba[..., :3], "2": np.dstack([grey, rgba[..., 3]])}.get(kind[-1], grey)
            tolerance = 0.5 / white + 1e-9 if kind[0] == "u" else 1e-7
            tolerance += 0 if kind[-1] in "34" else 0.7 / 255  # Grey is rounded to the file's own depth.
            assert_allclose(self.load(f"{name}-{kind}.npy") / white, right, atol=tolerance, rtol=0, err_msg=name + kind)

    def test_saving_reverses_reading(self):
        floats = np.array([[-0.3, 0, 0.25, 1, 1.3, 0]], np.float32)
        cases = {
            "grey": (noise(4, 7, 1).astype(np.uint8), {}),
            "rgb": (noise(4, 7, 3).astype(np.uint8), {}),
            "padded": (noise(4, 7, 3).astype(np.uint8), {"type": "uchar3"}),
            "deep": (noise(4, 7, 4, depth=16).astype(np.uint16), {"type": "ushort4"}),
            "pairs": (noise(4, 7, 2).astype(np.uint8), {"type": "uchar2", "encode": {"compression": 0}}),
            "float": (floats, {}),
            "float16": (floats, {"encode": {"bits": 16}}),
        }
        for name, (array, _) in cases.items():
            np.save(self.folder / f"{name}.npy", array)
        self.run_jobs([only_buffer(keys, file=f"{name}.npy", save=f"{name}.PNG") for name, (_, keys) in cases.items()])
        for name in list(cases)[:-2]:
            assert_array_equal(self.load(f"{name}.PNG"), cases[name][0])
        assert_array_equal(self.load("float.PNG").ravel(), [0, 0, 64, 255, 255, 0])
        assert_array_equal(self.load("float16.PNG").ravel(), [0, 0, 16384, 65535, 65535, 0])

    def test_depth_and_profile_pass_through_floats_workloads_and_other_jobs(self):
        samples, gamma = noise(6, 5, 4, depth=16), chunk(b"gAMA", struct.pack(">I", 55000))
        profile = chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(bytes(16) + b"RGB " + bytes(200)))
        plain = png_of(samples, depth=16)
        self.write("in.png", plain[:33] + gamma + profile + plain[33:])
        same_size = {"image": {"from": "copy.a"}, "result": {"save": "resized.png"}}
        jobs = [
            {"name": "copy", **only_buffer({"file": "in.png"}, save="copy.png")},
            {"name": "floats", **only_buffer({"file": "in.png", "type": "float4"}, save="floats.npy")},
            only_buffer({"from": "floats.a"}, save="floats.png"),
            {"use": "image/resize", "params": {"scale": 1}, "buffers": same_size},
        ]
        self.run_jobs(jobs)
        (self.folder / "floats.png").unlink()
        self.run_jobs(jobs, "--resume")  # Now its buffer is read back from floats.npy.
        for name in ("copy.png", "floats.png", "resized.png"):
            assert_array_equal(self.load(name), samples)
            self.assertIn(gamma + profile, (self.folder / name).read_bytes())

    def test_floats_on_another_scale_are_refused_until_their_range_is_given(self):
        stars = np.zeros((9, 9), np.float32)
        stars[4, 4] = 200
        arrays = {"levels": noise(9, 9).astype(np.float32), "stars": stars, "signed": np.float32([[-1, -0.5, 0.5, 1]])}
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        for job in self.run_jobs([only_buffer({"file": f"{n}.npy"}, save=f"{n}.png") for n in arrays], status=1):
            self.assertRegex(job["error"], r'\.png would lose .* "encode"')
        self.assertEqual([*self.folder.glob("*.png")], [])
        levels = only_buffer({"file": "levels.npy"}, save="levels.png", encode={"max": 255})
        self.run_jobs([levels, only_buffer({"file": "signed.npy"}, save="signed.png", encode={"min": -1})])
        assert_array_equal(self.load("levels.png")[..., 0], arrays["levels"])
        assert_array_equal(self.load("signed.png").ravel(), [0, 64, 191, 255])

    def test_a_tree_of_mixed_pictures_is_filtered_and_each_bad_one_fails_alone(self):
        names = ["a.png", "deep/er/b.PNG", "deep/really-a-png.JPG", *(f"small/{index}.png" for index in range(40))]
        pictures = {name: noise(*RANDOM.integers(1, 30 if "small" in name else 400, 2), 1) for name in names}
        for name, samples in pictures.items():
            self.write(f"in/{name}", png_of(samples))
        good = png_of(noise(20, 20, 3))
        huge = good[:8] + chunk(b"IHDR", struct.pack(">IIBBBBB", 20000, 20000, 8, 2, 0, 0, 0)) + good[33:]
        bad = {"cut": (good[:600], "cut short"), "huge": (huge, "limit"), "empty": (b"", "is empty")}
        bad |= {"flipped": (good[:99] + bytes([good[99] ^ 1]) + good[100:], "PNG"), "text": (b"hello", "neither")}
        for name, (contents, _) in bad.items():
            self.write(f"in/small/2-{name}.png", contents)
        buffers = {"image": {"file": "{path}"}, "result": {"save": "{dir}/{stem}.npy"}}
        job = {"use": "image/sobel", "each": ["in/**/*.png", "in/**/*.jpg", "in/*.jpeg"], "buffers": buffers}
        for policy in ("auto", "ratio"):
            with mock.patch.dict(os.environ, PDLB_HOME=str(self.folder / f"home-{policy}")):
                jobs = self.run_jobs([job], "--policy", policy, "--out", policy, status=1)
            errors = {job["params"]["stem"][2:]: job["error"] for job in jobs if job["error"]}
            self.assertEqual(errors.keys(), bad.keys())
            for name, (_, words) in bad.items():
                self.assertRegex(errors[name], f"2-{name}.png .*{words}")
            for name, samples in pictures.items():
                result = self.load(f"{policy}/{name[:-4]}.npy")
                assert_allclose(result, references.sobel(samples[..., 0], 1), atol=0.5, rtol=0)
        # With no history, and a policy that never revises its estimates, no measured time decides this.
        self.assertTrue(any(job["timing"]["batched"] for job in jobs if job["timing"]))

    def test_what_is_no_picture_is_not_saved_as_one(self):
        cases = {
            "cannot be int": {"type": "int", "shape": [2, 2]},
            "make it \\[height, width\\]": {"type": "uchar", "shape": [4]},
            "65500 on a side": {"type": "uchar", "shape": [1, 70000]},
            "from 1 to 100": {"type": "uchar", "shape": [2, 2], "encode": {"quality": 0}},
        }
        jobs = self.run_jobs([only_buffer(keys, save=f"{at}.jpg") for at, keys in enumerate(cases.values())], status=1)
        for job, words in zip(jobs, cases, strict=True):
            self.assertRegex(job["error"], words)

    def test_a_resumed_job_does_not_start_from_a_lossy_copy(self):
        samples = noise(8, 8, 4) | [0, 0, 0, 255]
        self.write("in.png", png_of(samples))
        first = {"name": "first", **only_buffer({"file": "in.png", "save": "lossy.jpg"})}
        jobs = [first, only_buffer({"from": "first.a", "save": "out.npy"})]
        self.run_jobs(jobs)
        (self.folder / "out.npy").unlink()
        self.run_jobs(jobs, "--resume")
        assert_array_equal(self.load("out.npy"), samples)


class Images(Folder):
    def shift(self, sampler, by, unit=(1, 1), to="b"):
        return {"kernel": "shift", "global": [8, 4], "args": ["a", to, {"sampler": sampler}, by, unit]}

    def check(self, cases, code=KERNELS, **keys):
        """Each case is steps, and what they leave in b."""
        buffers = {"a": {"file": "in.png", **keys}, "b": {"type": "uchar4", "shape": [4, 8], **keys}}
        jobs = []
        for (name, (steps, _)), device in itertools.product(cases.items(), DEVICES):
            saved = {**buffers, "b": {**buffers["b"], "save": f"{name}-{device}.npy"}}
            jobs.append({"code": code, "device": device, "buffers": saved, "steps": steps})
        self.run_jobs(jobs)
        for (name, (_, right)), device in itertools.product(cases.items(), DEVICES):
            assert_allclose(self.load(f"{name}-{device}.npy"), right, atol=0.51, rtol=1e-6, err_msg=f"{name} {device}")

    def test_samplers_filter_and_address_and_other_steps_see_the_same_pixels(self):
        a = noise(4, 8, 4)
        self.write("in.png", png_of(a))
        same, right = self.shift("nearest", 0), a[:, [1, 2, 3, 4, 5, 6, 7, 7]]
        repeat = self.shift({"address": "repeat", "normalized": True}, [3, 0], [1 / 8, 1 / 4])
        self.check(
            {
                "edge": ([self.shift({}, [1, 0])], right),
                "linear": ([self.shift("linear", [0.5, 0])], (a + right) / 2),
                "repeat": ([repeat], np.roll(a, -3, axis=1)),
                "swapped": ([repeat, {"swap": ["a", "b"]}, repeat], np.roll(a, -6, axis=1)),
                "in-place": ([{**repeat, "args": ["a", "a", *repeat["args"][2:]]}, repeat], np.roll(a, -6, axis=1)),
                "by-pointer": ([same, {"kernel": "halve", "global": 32, "args": ["a"]}, same], a // 2),
                "in-part": ([same, {"fill": "b", "value": 9}, {**same, "global": [8, 1]}], [a[0], *a[1:] * 0 + 9]),
            }
        )

    def test_deep_float_and_integer_channels(self):
        a = noise(4, 8, 4, depth=16) // 2
        self.write("in.png", png_of(a, depth=16))
        self.check({"deep": ([self.shift("nearest", 0)], a)}, type="ushort4")
        mark = [{"kernel": "mark", "global": [8, 4], "args": ["a", "b"]}]
        self.check({"integer": (mark, a | 3)}, INTEGER_KERNEL, type="ushort4", image="integer")
        self.write("in.png", png_of(a[..., :1], depth=16))
        self.check({"grey": ([self.shift("nearest", 0)], a[..., 0] / 65535)}, type="float")
        assert_allclose(self.load("grey-gpu.npy"), a[..., 0] / 65535, rtol=1e-6)

    def test_what_cannot_be_an_image_fails_with_the_fix(self):
        cases = {
            '"image": "integer"': {"type": "uchar4", "shape": [4, 8]},
            "1, 2 or 4 channels": {"type": "uint3", "shape": [4, 8]},
            "[height, width]": {"type": "uint4", "shape": [32]},
            "by pointer": {"type": "uint", "shape": [1, 2**20]},
        }
        launch = {"code": INTEGER_KERNEL, "kernel": "mark", "global": [8, 4], "args": ["a", "a"]}
        jobs = self.run_jobs([{**launch, **only_buffer(keys)} for keys in cases.values()], status=1)
        for job, words in zip(jobs, cases, strict=True):
            self.assertIn(words, job["error"])

    def test_channels_are_checked_for_each_image_of_each_kernel(self):
        code = """uint4 pixel(read_only image2d_t from) { return read_imageui(from, (int2)0); }
            kernel void k(read_only image2d_t from, write_only image2d_t to) {
                write_imagef(to, (int2)0, convert_float4(pixel(from)) / 255);
            }"""
        unproven = INTEGER_KERNEL + "// read_imagef\n/* write_imagef */\n#if __has_builtin(x)\n#endif\n"

        def job(code, kernel, **keys):
            image = {"type": "uchar4", "shape": [1, 1]}
            buffers = {"a": {**image, "fill": 100, **keys}, "b": image}
            return {"code": code, "kernel": kernel, "global": [1, 1], "args": ["a", "b"], "buffers": buffers}

        right = job(code, "k", image="integer")
        right["buffers"]["b"]["save"] = "b.npy"
        wrong = [job(code, "k"), job(unproven, "mark"), job(code, "k", type="char4", image="integer")]
        jobs = self.run_jobs([*wrong, right], status=1)
        for failed, words in zip(jobs, ['"image": "integer"', '"image": "integer"', "use read_imagei "], strict=False):
            self.assertIn(words, failed["error"])
        assert_array_equal(self.load("b.npy"), 100)

    def test_a_job_that_splits_takes_a_picture_in_slices_and_an_image_whole(self):
        code = """kernel void k(global const uchar4* a, image2d_t tile, sampler_t sampler, global uchar4* b) {
            const int x = get_global_id(0), y = get_global_id(1);
            b[y * 256 + x] = a[y * 256 + x] ^ convert_uchar4(read_imageui(tile, sampler, (int2)(x % 8, y % 4)));
        }"""
        a, tile = noise(256, 256, 4), noise(4, 8, 4)
        self.write("a.png", png_of(a))
        self.write("tile.png", png_of(tile))
        buffers = {"a": {"file": "a.png"}, "tile": {"file": "tile.png", "image": "integer"}}
        buffers["b"] = {"type": "uchar4", "shape": [256, 256], "save": "b.png", "encode": {"compression": 0}}
        launch = {"kernel": "k", "global": [256, 256], "args": ["a", "tile", {"sampler": "nearest"}, "b"]}
        job = {"code": code, "buffers": buffers, "split": {"buffers": ["a", "b"]}, **launch}
        self.assertGreater(len(self.run_jobs([job], "--memory", "200000")[0]["parts"]), 1)
        assert_array_equal(self.load("b.png"), a ^ np.tile(tile, (64, 32, 1)))

    def test_a_first_job_file_runs_a_kernel_that_takes_images(self):
        self.write("k.cl", INTEGER_KERNEL.encode())
        self.command("--init", "k.cl", "jobs.json")
        self.command("jobs.json", "--set", "n=16")
        self.assertEqual(self.load("results/mark-to.png").shape, (16, 16, 4))
        self.assertEqual(self.load("results/mark-to.png").min(), 3)


class Workloads(Folder):
    def results(self, workload, pictures, settings, depth=8):
        """Yields each picture with each setting, and a device's result for them."""
        jobs, cases = [], list(itertools.product(pictures, settings, DEVICES))
        for index, (picture, params, device) in enumerate(cases):
            self.write(f"{index}.png", png_of(np.atleast_3d(picture), depth=depth))
            buffers = {"image": {"file": f"{index}.png"}, "result": {"save": f"{index}.npy"}}
            jobs.append({"use": f"image/{workload}", "params": params, "device": device, "buffers": buffers})
        self.run_jobs(jobs)
        for index, (picture, params, _) in enumerate(cases):
            yield picture, params, self.load(f"{index}.npy")

    def test_sobel(self):
        images = [noise(1, 1), noise(37, 70), noise(1, 32), noise(2, 33), noise(17, 257)]
        for image, params, result in self.results("sobel", images, [{}, {"scale": 0.25}]):
            assert_allclose(result, references.sobel(image, params.get("scale", 1)), atol=0.501, rtol=0)
        for image, _, result in self.results("sobel", [noise(5, 70, depth=16) // 257], [{}], depth=16):
            self.assertEqual(result.dtype, np.uint16)
            assert_allclose(np.minimum(result, 255), references.sobel(image, 1), atol=0.501, rtol=0)
            self.assertGreater(result.max(), 255)

    def test_gaussian_blur(self):
        pictures = [noise(1, 1, 4) | 1, noise(37, 70, 4)]
        for image, params, result in self.results("gaussian-blur", pictures, [{}, {"sigma": 0.6}]):
            assert_allclose(result, references.gaussian_blur(image, params.get("sigma", 2)), atol=0.51, rtol=0)
        deep = {"pixel": {"text": "ushort4"}}
        for image, _, result in self.results("gaussian-blur", [noise(9, 9, 4, depth=16)], [{}, deep], depth=16):
            assert_allclose(result, references.gaussian_blur(image, 2), atol=0.6, rtol=0)

    def test_resize(self):
        settings = [{}, {"scale": 1}, {"width": 7}, {"width": 151, "height": 11}, {"scale": 0.001}]
        sizes = [(35, 19), (70, 37), (7, 4), (151, 11), (1, 1)]
        for image, params, result in self.results("resize", [noise(37, 70, 4) | 1], settings):
            assert_allclose(result, references.resize(image, *sizes[settings.index(params)]), atol=0.55, rtol=0)

    def test_canny(self):
        blobs = np.clip(128 + 12 * (references.smoothed(noise(90, 131), 3) - 128), 0, 250) + noise(90, 131, depth=2)
        # An edge that is strong only at one end, and too long for one work-item to follow.
        fading = np.outer([0, 0, 0, 0, 0, 0.7, 1, 1, 1, 1, 1], np.maximum(200 - 2 * np.arange(3000), 40))
        pictures = [blobs.astype(int), fading.astype(int)]
        for image, params, result in self.results("canny", pictures, [{}, {"sigma": 1, "low": 20, "high": 160}]):
            settings = {"sigma": 1.4, "low": 40, "high": 100, **params}
            right = references.canny(image, **settings)
            strong = references.canny(image, **{**settings, "low": settings["high"]})
            self.assertGreater((right != strong).sum(), 100)
            self.assertLessEqual((result != right).sum(), 4)  # Where neighbours tie in single precision.
        for _, _, result in self.results("canny", [pictures[0] * 257], [{}], depth=16):
            self.assertLessEqual((result != references.canny(pictures[0], sigma=1.4, low=40, high=100)).sum(), 4)

    def test_each_asks_for_a_picture(self):
        names = [f"image/{path.stem}" for path in (ROOT / "kernels/image").glob("*.json")]
        self.assertEqual(len(names), 4)
        for job in self.run_jobs([{"use": name} for name in names], status=1):
            self.assertIn("give the buffer 'image' a picture", job["error"])

    def test_the_example(self):
        self.command(ROOT / "examples/photos/filters.json", "--out", ".")
        self.assertEqual(len([*self.folder.glob("*/**/*.jpg")]), 4)
        self.assertEqual(set(self.load("edges/meadow.png").ravel()), {0, 255})


if __name__ == "__main__":
    unittest.main()
