"""HDF5, TIFF, .npz, .npy and BMP files through pdlb-run, against h5py, tifffile, NumPy and Pillow."""

import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import pdlb
from pool_environment import setUpModule  # noqa: F401

try:
    import h5py
    import tifffile
    from PIL import Image
except ImportError as error:
    print(f"skipped: {sys.executable} lacks {error.name} (python3-h5py, python3-tifffile, python3-pil)")
    sys.exit(77)

PROGRAMS = Path(os.environ["PDLB_BINARY_DIR"], "bin")
RANDOM = np.random.default_rng(1)
DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def noise(*shape, dtype="u2"):
    values = RANDOM.uniform(0 if np.dtype(dtype).kind == "u" else -120, 120, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * RANDOM.uniform(size=shape)
    return np.asarray(values * (250 if np.dtype(dtype).itemsize > 1 else 1)).astype(dtype)


def save_hdf5(path, array, name="data", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=array, **options)


def load_hdf5(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def patch(path, old, new):
    contents = Path(path).read_bytes()
    assert old in contents
    Path(path).write_bytes(contents.replace(old, new))


def cut(path, fraction=0.6):
    os.truncate(path, int(os.path.getsize(path) * fraction))


def garble(path):
    contents = bytearray(Path(path).read_bytes())
    contents[len(contents) * 3 // 5 : len(contents) * 3 // 5 + 16] = bytes(range(16))
    Path(path).write_bytes(contents)


def sweep_over(file, **keys):
    buffer = {"file": file, "slice": "i", "save": "out/{i}.npy", **keys}
    return {"name": "{i}", "sweep": {"i": {"to": "a.frames"}}, "buffers": {"a": buffer}}


class Folder(unittest.TestCase):
    """A test lists buffers with what must become of them, and they all run together when it ends."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        self.cases = []

    def tearDown(self):
        if not self.cases:
            return
        jobs = [{"name": str(number), "buffers": {"a": buffer}} for number, (buffer, _) in enumerate(self.cases)]
        reports = self.run_jobs(jobs, status=None)
        for number, (buffer, check) in enumerate(self.cases):
            with self.subTest(buffer):
                check(reports[str(number)].get("error"))

    def command(self, jobs, *options, status=0):
        Path("jobs.json").write_text(json.dumps(jobs))
        words = [PROGRAMS / "pdlb-run", "jobs.json", "--report", "report.json", *options]
        result = subprocess.run(words, capture_output=True, text=True, timeout=200)
        self.assertIn(result.returncode, [0, 1] if status is None else [status], result.stdout + result.stderr)
        return result.stderr

    def run_jobs(self, jobs, *options, status=0):
        self.command(jobs, *options, status=status)
        return {job["name"]: job for job in json.loads(Path("report.json").read_text())["jobs"]}

    def same(self, found, expected):
        self.assertEqual((found.dtype.name, found.shape), (expected.dtype.name, expected.shape))
        assert_array_equal(found, expected)

    def gives(self, buffer, load, expected):
        def check(error):
            self.assertFalse(error)
            self.same(np.asarray(load(buffer["save"])), np.asarray(expected))

        self.cases.append((buffer, check))

    def reads(self, file, expected, **keys):
        self.gives({"file": file, "save": f"out/{len(self.cases)}.npy", **keys}, np.load, expected)

    def saves(self, array, extension, load, expected=None, **keys):
        np.save(source := f"in{len(self.cases)}.npy", array)
        buffer = {"file": source, "save": f"out/{len(self.cases)}.{extension}", **keys}
        self.gives(buffer, load, array if expected is None else expected)

    def refuses(self, file, *words, **keys):
        def check(error):
            for word in (keys.get("save", file), *words):
                self.assertIn(word, error or "")

        self.cases.append(({"file": file, "output": True, **keys}, check))

    def slices(self, file, stack, **keys):
        self.reads(file, stack, **keys)
        self.reads(file, stack[1], slice=1, **keys)
        self.reads(file, stack[-1], slice=-1, **keys)
        self.reads(file, stack[1:3], slice={"from": 1, "to": "1 + 2"}, **keys)
        self.reads(file, stack[2:], slice={"from": 2, "to": 99}, **keys)
        self.refuses(file, f"{len(stack)} frames", slice=len(stack), **keys)


class Hdf5(Folder):
    def test_types_and_layouts_in_both_directions(self):
        for dtype in DTYPES:
            array = noise(3, 5, dtype=dtype)
            for order in "<>":
                save_hdf5("types.h5", array.astype(order + dtype), order + dtype)
                self.reads("types.h5", array, dataset=order + dtype)
            self.saves(array, "h5", lambda path: load_hdf5(path, "a"))
        stack = noise(7, 9, 11)
        layouts = {
            "plain": {},
            "gzip": {"chunks": (1, 9, 11), "compression": "gzip", "shuffle": True, "fletcher32": True},
            "across": {"chunks": (3, 4, 4), "compression": "gzip", "maxshape": (None, 9, 11)},
            "lzf": {"compression": "lzf"},
            "external": {"external": [("raw.bin", 8, h5py.h5f.UNLIMITED)]},
        }
        for name, options in layouts.items():
            save_hdf5(f"{name}.h5", stack, "entry/data", **options)
            self.slices(f"{name}.h5", stack)
        large = noise(5, 1024, 1024)  # It crosses in several pieces.
        save_hdf5("large.h5", large, chunks=(2, 512, 512))
        self.reads("large.h5", large[1:], slice={"from": 1})
        save_hdf5("smooth.h5", smooth := np.arange(6000).reshape(6, -1) // 50, compression="lzf", shuffle=True)
        self.slices("smooth.h5", smooth)
        odd = {"mask": stack > 9999, "number": np.float32(2.5), "empty": np.zeros((0, 3), "i4")}
        for name, array in odd.items():
            save_hdf5("types.h5", array, name)
            self.reads("types.h5", array.astype("u1") if name == "mask" else array, dataset=name)
            self.saves(array + np.uint8(0), "h5", lambda path: load_hdf5(path, "a"), encode={"compression": 1})
        save_hdf5("types.h5", np.arange(3).astype(h5py.enum_dtype({"off": 0, "on": 1}, ">i2")), "enum")
        self.reads("types.h5", np.arange(3, dtype="i2"), dataset="enum")
        triples = noise(4, 3, dtype="f4")
        save_hdf5("types.h5", triples, "triples")
        self.reads("types.h5", triples, dataset="triples", type="float3")
        self.saves(triples, "h5", lambda path: load_hdf5(path, "x/é"), type="float3", dataset="/x/é")

    def test_what_cannot_be_read(self):
        stack = noise(4, 50, 50)
        for name in "short", "garbled", "open":
            save_hdf5(f"{name}.h5", stack, compression="gzip")
        cut("short.h5")
        garble("garbled.h5")
        self.refuses("short.h5", "truncated")
        self.refuses("garbled.h5", "damaged")
        self.addCleanup(h5py.File("open.h5", "a").close)
        self.refuses("open.h5", "open for writing")
        save_hdf5("claims.h5", np.zeros(7777, "u1"), maxshape=None)
        patch("claims.h5", struct.pack("<2Q", 7777, 7777), struct.pack("<2Q", 2**40, 2**40))
        self.refuses("claims.h5", "damaged")
        with h5py.File("many.h5", "w") as file:
            file.update({"entry/data": stack, "title": "text", "records": np.zeros(2, "i4,f8")})
            file["gone"] = h5py.ExternalLink("gone.h5", "/data")
            file.create_dataset("filtered", (4,), "u1", compression=32999, allow_unknown_filter=True)
        self.refuses("many.h5", '"dataset"', "/entry/data")
        self.refuses("many.h5", "did you mean '/entry/data'", dataset="/entry/date")
        self.refuses("many.h5", "no dataset '/frames'. It has", dataset="/frames")
        self.refuses("many.h5", "/entry/data", dataset="/entry")
        with h5py.File("linked.h5", "w") as file:
            file.update({"raw": np.zeros((7777, 1), "u1"), "link": h5py.SoftLink("/raw")})
        patch(
            "linked.h5", b"\x01\x02\x01\0\0\0\0\0\x61\x1e", b"\x09\x02\x01\0\0\0\0\0\x61\x1e"
        )  # A later dataspace version.
        self.refuses("linked.h5", "has a dataset '/link' that cannot be read", dataset="/link")
        self.refuses("many.h5", "text", dataset="title")
        self.refuses("many.h5", "records", dataset="records")
        self.refuses("many.h5", "gone.h5", dataset="gone")
        self.refuses("many.h5", "filter 32999", "HDF5_PLUGIN_PATH", dataset="filtered")
        self.refuses("many.h5", "holds ushort", "nothing is converted", dataset="entry/data", type="float")
        save_hdf5("external.h5", stack, external=[("raw.bin", 0, h5py.h5f.UNLIMITED)])
        cut("raw.bin")
        self.refuses("external.h5", "raw.bin", "cut short")
        Path("text.h5").write_text("hello")
        self.refuses("text.h5", "not an HDF5 file")

    def test_linked_and_virtual_datasets(self):
        stack = noise(8, 4, 5)
        os.mkdir("scan")
        layout = h5py.VirtualLayout(stack.shape, stack.dtype)
        for part in range(4):
            save_hdf5(f"scan/{part}.h5", stack[2 * part : 2 * part + 2])
            layout[2 * part : 2 * part + 2] = h5py.VirtualSource(f"{part}.h5", "data", (2, 4, 5))
        with h5py.File("scan/all.h5", "w") as file:
            file.create_virtual_dataset("data", layout, fillvalue=7)
        with h5py.File("master.h5", "w") as file:
            file["entry/data"] = h5py.ExternalLink("scan/all.h5", "/data")
        # A source is also open as an input of its own.
        self.run_jobs([{"buffers": {"a": {"file": "scan/0.h5", "output": True}}}, job := sweep_over("master.h5")])
        self.same(np.stack([np.load(f"out/{i}.npy") for i in range(8)]), stack)

        with h5py.File("scan/1.h5", "a") as file:
            file["data"][0] = stack[2] = 1
        os.remove("scan/2.h5")
        os.remove("scan/3.h5")
        save_hdf5("scan/3.h5", stack[6:7])
        reports = self.run_jobs([job], "--resume", status=1)
        self.assertEqual([reports[str(i)]["status"] == "resumed" for i in range(4)], [True, True, False, False])
        self.same(np.load("out/2.npy"), stack[2])
        self.assertIn("2.h5 is missing", reports["4"]["error"])
        self.assertIn("has only the shape [1, 4, 5]", reports["7"]["error"])

        growing = h5py.VirtualLayout((2, 2, 5), "u2", maxshape=(None, 2, 5))
        for column, frames in enumerate([5, 3]):
            save_hdf5(f"{column}.h5", stack[:frames, column], maxshape=(None, 5))
            source = h5py.VirtualSource(f"{column}.h5", "data", (2, 5), maxshape=(None, 5))
            growing[: h5py.h5s.UNLIMITED, column] = source[: h5py.h5s.UNLIMITED]
        with h5py.File("growing.h5", "w") as file:
            file.create_virtual_dataset("data", growing)
        self.reads("growing.h5", stack[:3, :2])

        over_source = {"file": "master.h5", "slice": 0, "save": "scan/1.h5"}
        self.assertIn("holds data of the input", self.command([{"buffers": {"a": over_source}}], status=2))


class Tables(Folder):
    def test_an_array_of_many_extents_is_read_back_in_the_shape_that_is_asked_for(self):
        np.save("in.npy", array := noise(2, 3, 4, dtype="f4"))
        self.run_jobs([{"buffers": {"a": {"file": "in.npy", "save": "table.csv"}}}])
        self.reads("table.csv", array, type="float", shape=[2, 3, 4])
        self.reads("table.csv", array, type="float4", shape=[2, 3])
        self.refuses("table.csv", "has shape", type="float", shape=[2, 4, 3])


class Tiff(Folder):
    def test_types_and_layouts_in_both_directions(self):
        for dtype in DTYPES:
            array = noise(2, 20, 37, dtype=dtype)
            for order, name in zip("<>", ["little", "big"], strict=True):
                tifffile.imwrite(f"{name}-{dtype}.tif", array, byteorder=order)
                self.reads(f"{name}-{dtype}.tif", array)
            self.saves(array, "tif", tifffile.imread)
        stack = noise(5, 40, 37)
        layouts = {
            "pages": {"metadata": None, "rowsperstrip": 7},
            "tiles": {"tile": (16, 16), "compression": "zlib", "predictor": True, "byteorder": ">"},
            "big": {"bigtiff": True, "compression": "lzma"},
            "imagej": {"imagej": True},
            "one-directory": {"imagej": True, "truncate": True, "byteorder": ">"},
            "described": {"description": "a scan", "truncate": True, "byteorder": ">"},
        }
        for name, options in layouts.items():
            tifffile.imwrite(f"{name}.tif", stack, **options)
            self.slices(f"{name}.tif", stack)
        tifffile.imwrite("hyper.tif", hyper := noise(4, 3, 2, 6, 7), imagej=True)
        self.slices("hyper.tif", hyper)
        tifffile.imwrite("described-hyper.tif", hyper, description="a scan", bigtiff=True)
        self.slices("described-hyper.tif", hyper)
        tifffile.imwrite("planar.tif", planar := noise(3, 20, 21), photometric="rgb", planarconfig="separate")
        self.slices("planar.tif", planar)
        self.reads("planar.tif", planar.transpose(1, 2, 0), type="ushort3")
        tifffile.imwrite("turned.tif", stack[0], photometric="miniswhite", extratags=[(274, "H", 1, 3)])
        self.reads("turned.tif", stack[0])
        self.reads("turned.tif", stack[0], slice=0)
        with tifffile.TiffWriter("mixed.tif") as file:
            file.write(stack[0])
            file.write(stack[0, :4, :4], subfiletype=1)
            file.write(stack[1, :9])
        self.reads("mixed.tif", stack[1, :9], slice=1)
        self.refuses("mixed.tif", "differ in size", '"slice"')
        for shape in (), (6,), (1, 5, 6), (2, 2, 4, 5), (5, 6, 3), (5, 6, 1):
            self.saves(array := noise(*shape), "tif", tifffile.imread, encode={"compression": 4})
            tifffile.imwrite(name := f"shape{len(self.cases)}.tif", array)
            self.reads(name, array, type="ushort", shape=shape)

    def test_a_tiny_stack_is_saved_so_that_tifffile_reads_every_page(self):
        stack = np.arange(105, dtype=np.uint16).reshape(3, 5, 7)
        np.save("stack.npy", stack)
        self.gives({"file": "stack.npy", "save": "stack.tif"}, tifffile.imread, stack)

    def test_resume_and_frames_tell_a_picture_from_its_stored_numbers(self):
        indexed = Image.fromarray(np.uint8([[0, 1], [1, 0]]), "P")
        indexed.putpalette([200] * 3 + [50] * 3)
        indexed.save("indexed.tif")
        for kind, expected in ("uchar", [0, 1]), ("sample", [200, 50]):
            self.run_jobs([{"buffers": {"a": {"file": "indexed.tif", "type": kind, "save": "a.npy"}}}], "--resume")
            self.assertEqual(np.load("a.npy")[0].tolist(), expected)
        tifffile.imwrite("planar.tif", np.ones((3, 6, 7), np.uint16), photometric="rgb", planarconfig="separate")
        planar = {"file": "planar.tif", "type": "sample", "slice": "i"}
        self.assertEqual(len(self.run_jobs([{"sweep": {"i": {"to": "a.frames"}}, "buffers": {"a": planar}}])), 1)

    def test_pictures_as_pillow_has_them(self):
        colours = Image.fromarray(noise(19, 21, 4, dtype="u1"))
        images = [colours.convert(mode) for mode in ("L", "LA", "RGB", "RGBA", "I", "F")]
        for image in [*images, Image.fromarray(noise(19, 21))]:
            for compression in "tiff_lzw", "packbits":
                image.save(name := f"image{len(self.cases)}.tif", compression=compression)
                self.reads(name, np.asarray(image))
            self.saves(np.asarray(image), "tif", Image.open, **({"type": "uchar2"} if image.mode == "LA" else {}))
        for mode in "1", "P", "L", "LA", "RGB", "CMYK":
            (image := colours.convert("RGB").convert(mode)).save(f"{mode}.tif")
            self.reads(f"{mode}.tif", np.asarray(image.convert("RGBA")), type="sample4")
        tifffile.imwrite("faint.tif", np.array([[[10, 20, 51, 51]]], "u1"), photometric="rgb", extrasamples=[1])
        self.reads("faint.tif", np.array([[[50, 100, 255, 51]]], "u1"), type="sample4")
        tifffile.imwrite("inks.tif", noise(5, 6, 4), photometric="separated")
        self.refuses("inks.tif", "cannot be converted", type="sample4")
        self.reads("RGB.tif", np.asarray(colours.convert("L")), type="uchar")
        self.reads("1.tif", np.asarray(Image.open("1.tif"), "u1").clip(0, 1))
        colours.convert("YCbCr").save("jpeg.tif", compression="jpeg")
        self.reads("jpeg.tif", np.asarray(Image.open("jpeg.tif").convert("RGB")))
        Image.fromarray(floats := noise(19, 21, dtype="f4")).save(
            "float.tif", compression="tiff_lzw", tiffinfo={317: 3}
        )
        self.reads("float.tif", floats)

    def test_what_cannot_be_read(self):
        stack = noise(5, 40, 37)
        tifffile.imwrite("page.tif", stack[0])
        tifffile.imwrite("pages.tif", stack, compression="zlib")
        tifffile.imwrite("imagej.tif", stack, imagej=True, truncate=True)
        for name in "page.tif", "pages.tif", "imagej.tif":
            cut(name)
            self.refuses(name, "damaged" if name == "pages.tif" else "cut short")
        for name in "garbled.tif", "claims.tif", "codec.tif":
            tifffile.imwrite(name, stack[0], compression="zlib")
        garble("garbled.tif")
        self.refuses("garbled.tif", "damaged")
        patch("claims.tif", struct.pack("<2H2I", 256, 4, 1, 37), struct.pack("<2H2I", 256, 4, 1, 2**31))
        self.refuses("claims.tif", "more than the file holds")
        patch("codec.tif", struct.pack("<2H2I", 259, 3, 1, 8), struct.pack("<2H2I", 259, 3, 1, 34712))
        self.refuses("codec.tif", "compression 34712")
        Image.new("L", (9, 9)).save("png.tif", "PNG")
        self.refuses("png.tif", "name it .png")


class Numpy(Folder):
    def test_archives_slices_and_complex_numbers(self):
        stack = noise(4, 5, 6, dtype="c8")
        for name, array in {"c": stack, "fortran": np.asfortranarray(stack), "big": stack.astype(">c8")}.items():
            np.save(f"{name}.npy", array)
            np.savez(f"{name}.npz", other=[1], stack=array)
            np.savez_compressed(f"{name}-deflated.npz", array)
            self.slices(f"{name}.npy", stack)
            self.slices(f"{name}.npz", stack, dataset="stack")
            self.slices(f"{name}-deflated.npz", stack)
        pairs = stack.view("f4").reshape(4, 5, 6, 2)
        self.reads("c.npy", pairs, encode={"complex": False})
        self.reads("c.npy", pairs, type="float")
        self.saves(pairs, "npy", np.load, type="float2")
        self.saves(pairs, "npy", np.load, stack, type="float2", encode={"complex": True})
        for number, dtype in enumerate(DTYPES):
            array = noise(number, 3, dtype=dtype)
            self.saves(array, "npz", lambda path: np.load(path)["a"], encode={"compression": number % 2})
        large = np.arange(5 * 2**20, dtype="u4").reshape(5, -1) // 999  # Inflating goes on from places within it.
        np.savez_compressed("large.npz", large)
        for index in 4, 1, 3, 0:
            self.reads("large.npz", large[index], slice=index)

    def test_what_cannot_be_read(self):
        stack = noise(4, 50, 50)
        for name, save in ("stored", np.savez), ("deflated", np.savez_compressed):
            save(f"{name}.npz", stack)
            garble(f"{name}.npz")
            self.refuses(f"{name}.npz", "damaged")
            self.refuses(f"{name}.npz", "damaged", slice=2)
        np.savez("short.npz", stack)
        cut("short.npz")
        self.refuses("short.npz", "cut short")
        np.savez("two.npz", dark=stack, things=np.array([{}]))
        self.refuses("two.npz", '"dataset"', "dark, things")
        self.refuses("two.npz", "things", "dtype", dataset="things")
        np.save("a.npy", stack)
        with zipfile.ZipFile("claims.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(
                "a.npy", Path("a.npy").read_bytes().replace(b"(4, 50, 50), }      ", b"(4000000, 50, 50), }")
            )
        self.refuses("claims.npz", "cut short")
        self.refuses("a.npy", '"dataset" is for', dataset="a")
        Path("a.csv").write_text("1,2\n")
        self.refuses("a.csv", '"slice" is for', slice=0, type="int")


class Bmp(Folder):
    def test_both_directions_and_damage(self):
        colours = Image.fromarray(noise(9, 7, 4, dtype="u1"))
        for mode in "1", "L", "P", "RGB", "RGBA":
            colours.convert(mode).save(f"{mode}.bmp")
            self.reads(f"{mode}.bmp", np.asarray(Image.open(f"{mode}.bmp").convert("RGBA")))
        for mode in "L", "RGB", "RGBA":
            self.saves(np.asarray(colours.convert(mode)), "bmp", Image.open)
        colours.save("short.bmp")
        cut("short.bmp")
        self.refuses("short.bmp", "cut short")
        colours.save("claims.bmp")
        patch("claims.bmp", struct.pack("<2i", 7, 9), struct.pack("<2i", 9999, 9999))
        self.refuses("claims.bmp", "cut short")


class Jobs(Folder):
    def test_a_sweep_over_a_stack_ten_times_the_memory(self):
        save_hdf5("scan.h5", stack := noise(40, 256, 256), "entry/data", chunks=(1, 256, 256), compression="lzf")
        job = sweep_over("scan.h5", dataset="/entry/data", save="out/{i}.h5")
        job["code"] = "kernel void add(global ushort* a, int n) { a[get_global_id(0)] += n; }"
        job |= {"kernel": "add", "global": "a.size", "args": ["a", "a.frames"]}
        self.run_jobs([job], "--memory", "512K")
        self.same(np.stack([load_hdf5(f"out/{i}.h5", "entry/data") for i in range(40)]), stack + 40)

    def test_resume_notices_the_dataset_the_slice_and_the_file(self):
        np.savez("a.npz", x=(x := noise(3, 4)), y=x + 1)
        np.savez("b.npz", x=x)

        def jobs(dataset, index, saved):
            buffers = {
                "same": {"file": "a.npz", "dataset": "x", "slice": 0, "save": "same.tif"},
                "dataset": {"file": "a.npz", "dataset": dataset, "save": "dataset.npy"},
                "slice": {"file": "a.npz", "dataset": "x", "slice": index, "save": "slice.npy"},
                "file": {"file": "b.npz", "slice": 0, "save": "file.npy"},
                "saved": {"type": "int", "values": [1], "dataset": saved, "save": "saved.npz"},
            }
            return [{"name": name, "buffers": {"a": buffer}} for name, buffer in buffers.items()]

        self.run_jobs(jobs("x", 0, "p"))
        np.savez("b.npz", x=x + 2)
        reports = self.run_jobs(jobs("y", 1, "q"), "--resume", status=1)
        self.assertEqual([name for name, report in reports.items() if report["status"] == "resumed"], ["same"])
        self.assertIn("also holds 'p.npy'", reports["saved"]["error"])
        for name, expected in {"dataset": x + 1, "slice": x[1], "file": x[0] + 2}.items():
            self.same(np.load(f"{name}.npy"), expected)

    def test_buffers_share_a_file_from_which_later_jobs_resume(self):
        np.save("wave.npy", wave := noise(6, dtype="c16"))
        for extension, load in ("h5", load_hdf5), ("npz", lambda path, name: np.load(path)[name]):
            saved = f"both.{extension}"
            first = {"a": {"file": "wave.npy", "save": saved}, "b": {"type": "int", "values": [3], "save": saved}}
            jobs = [{"name": "first", "buffers": first}]
            self.run_jobs(jobs)
            jobs.append({"name": "second", "buffers": {"a": {"from": "first.a", "save": "again.npy"}}})
            jobs[1]["buffers"]["b"] = {"from": "first.b", "expect": {"values": [3]}}
            self.assertEqual(self.run_jobs(jobs, "--resume")["first"]["status"], "resumed")
            self.same(np.load("again.npy"), wave)
            self.same(load(saved, "a"), wave)
            os.remove("again.npy")

    def test_a_save_loses_nothing(self):
        np.save("a.npy", array := noise(4, 5))
        for name in "own", "other", "noted", "damaged":
            save_hdf5(f"{name}.h5", [1], "a")
        save_hdf5("other.h5", [2], "group/b")
        with h5py.File("noted.h5", "a") as file:
            file["a"].attrs["units"] = "mm"
        cut("damaged.h5")
        np.savez("other.npz", a=[1], b=[2])
        for name, words in {
            "other.h5": "'/group'",
            "noted.h5": "attrib",
            "damaged.h5": "delete",
            "other.npz": "'b",
        }.items():
            self.refuses("a.npy", words, save=name)
            before = Path(name).read_bytes()
            self.addCleanup(lambda name=name, before=before: self.assertEqual(Path(name).read_bytes(), before))
        self.gives({"file": "a.npy", "save": "own.h5"}, lambda path: load_hdf5(path, "a"), array)

        into_stack = {"type": "int", "shape": 1, "save": "stack.h5", "slice": 0}
        twice = {"type": "int", "shape": 1, "save": "x.h5", "dataset": "d"}
        mistakes = {
            "use a.frames": sweep_over("a.npy") | {"sweep": {"i": {"to": "a.dim0"}}},
            "over its own input": sweep_over("own.h5", save="own.h5"),
            "cannot save into one file": sweep_over("a.npy", save="stack.h5"),
            "cannot save into one stack": {"buffers": {"a": into_stack}},
            '"from": 0, "to": 8': sweep_over("a.npy", slice="0:2"),
        }
        for words, job in mistakes.items():
            self.assertIn(words, self.command([job], status=2))
        self.assertIn(
            "of its own", self.run_jobs([{"name": "j", "buffers": {"a": twice, "b": twice}}], status=1)["j"]["error"]
        )

    def test_a_helper_that_is_missing_or_crashes_is_explained(self):
        save_hdf5("a.h5", [1])
        Path("jobs.json").write_text(json.dumps([sweep_over("a.h5")]))
        shutil.copy(PROGRAMS / "pdlb-run", ".")

        def error():
            return subprocess.run(["./pdlb-run", "jobs.json"], capture_output=True, text=True, env={"PATH": ""}).stderr

        self.assertIn("a.h5 needs pdlb-files", error())
        Path("pdlb-files").write_text("#!/bin/sh\nkill -SEGV $$\n")
        os.chmod("pdlb-files", 0o755)
        self.assertRegex(error(), "a.h5 is damaged.*Segmentation fault")

    def test_a_pool_in_a_process_that_has_the_file_open_in_h5py(self):
        Path("jobs.json").write_text(json.dumps([sweep_over("a.h5")]))
        for isolated in False, True:
            with pdlb.Pool(isolated=isolated) as pool:
                for frames in 2, 3:  # pdlb is in no writer's way, and notices what it wrote.
                    with h5py.File("a.h5", "w") as file:
                        file["data"] = stack = noise(frames, 4)
                    with h5py.File("a.h5"):
                        pool.submit_file("jobs.json")
                        pool.wait_all()
                    self.same(np.stack([np.load(f"out/{i}.npy") for i in range(frames)]), stack)

    def test_only_pdlb_files_loads_the_libraries(self):
        for program in "pdlb-run", "pdlb-worker", "../lib/libpdlb.so", "pdlb-files":
            libraries = subprocess.check_output(["ldd", PROGRAMS / program], text=True)
            for name in "libhdf5", "libtiff", "libzip":
                self.assertEqual(name in libraries, program == "pdlb-files", (program, name))


if __name__ == "__main__":
    unittest.main()
