#!/usr/bin/env python3
"""Times Sobel edge detection on generated photographs of four sizes, from files to files.

Four contenders share the kernel and the codecs' settings: pdlb-run with the policy auto, and with ratio; a plain loop
that decodes, runs on one GPU and encodes; and that loop as one process for each core. The loops stand for a user's
program, so they take libpng where pdlb has a faster codec. Each time is that of the whole command, with warm caches.
Every run's pixels must be the same, and one picture of each size must match NumPy's result.

The exit status is 1 unless auto is no slower than ratio and the processes, and 30 times as fast as the plain loop on
PNG and 8 times on JPEG, with files that are at most 10% larger.
"""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

SIZES = [(1024, 768), (1600, 900), (1920, 1080), (2560, 1440)]
ENCODE = {"compression": 1, "quality": 90}
LEAST_SPEEDUP = {
    "png": {"ratio": 1, "processes": 1, "plain": 30},
    "jpg": {"ratio": 1, "processes": 1, "plain": 8},
}
MOST_GROWTH = 1.1
SCENE = Path(__file__).resolve().parent.parent / "examples/photos/make-photos.json"
ROUNDS_S = 20  # No further round of repeats begins after this long, so that the whole stays near two minutes.
CORES = len(os.sched_getaffinity(0))


def sobel(image: npt.NDArray[np.uint8]) -> npt.NDArray[np.uint8]:
    padded = np.pad(image.astype(np.float64), 1, mode="edge")
    across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    length = np.hypot(across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:])
    return np.asarray(np.minimum(length + 0.5, 255), dtype=np.uint8)


@dataclass
class Bench:
    pdlb_run: str
    plain_images: str
    device: str
    extension: str
    folder: Path

    def pool(self, jobs: list[dict[str, object]], *options: str) -> list[str]:
        """The command that runs the jobs."""
        (self.folder / "jobs.json").write_text(json.dumps(jobs))
        return [self.pdlb_run, str(self.folder / "jobs.json"), "--quiet", *options]

    def generate(self, count: int) -> list[Path]:
        photo = {"save": f"in/{{width}}-{{seed}}.{self.extension}", "encode": ENCODE}
        jobs: list[dict[str, object]] = [
            {
                "use": str(SCENE),
                "sweep": {"seed": {"to": count}},
                "params": {"width": width, "height": height},
                "name": "{width}-{seed}",
                "buffers": {"photo": photo},
            }
            for width, height in SIZES
        ]
        subprocess.run(self.pool(jobs), check=True)
        return sorted((self.folder / "in").iterdir())

    def commands(self, contender: str, pattern: str) -> list[list[str]]:
        if contender in ("auto", "ratio"):
            buffers = {
                "image": {"file": "{path}"},
                "result": {"save": f"out/{{stem}}.{self.extension}", "encode": ENCODE},
            }
            return [self.pool([{"use": "image/sobel", "each": pattern, "buffers": buffers}], "--policy", contender)]
        # Largest first, dealt in turn: the processes get equal work.
        paths = [str(path) for path in sorted(self.folder.glob(pattern), reverse=True)]
        loop = [
            self.plain_images,
            self.device,
            str(ENCODE["compression"]),
            str(ENCODE["quality"]),
            f"{self.folder}/out",
        ]
        processes = min(CORES, len(paths)) if contender == "processes" else 1
        return [loop + paths[first::processes] for first in range(processes)]

    def convert(self, pattern: str, save: str) -> None:
        buffer = {"file": "{path}", "type": "uchar", "save": save, "encode": ENCODE}
        subprocess.run(self.pool([{"each": pattern, "buffers": {"a": buffer}}]), check=True)

    def digests(self, name: str) -> dict[str, str]:
        """Of the pixels of each picture in that folder."""
        shutil.rmtree(self.folder / "pixels", ignore_errors=True)
        self.convert(f"{name}/*", "pixels/{stem}.npy")
        return {path.name: hashlib.sha1(path.read_bytes()).hexdigest() for path in (self.folder / "pixels").iterdir()}

    def run(self, contender: str, pattern: str = "in/*") -> tuple[float, int]:
        """The seconds, and the bytes of the results."""
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        commands = self.commands(contender, pattern)
        start = time.monotonic()
        statuses = [process.wait() for process in [subprocess.Popen(command) for command in commands]]
        seconds = time.monotonic() - start
        if any(statuses):
            sys.exit(f"{contender} failed")
        return seconds, sum(path.stat().st_size for path in out.iterdir())

    def references(self) -> dict[str, str]:
        """NumPy's results for the first picture of each size, encoded as the contenders' are."""
        self.convert("in/*-0.*", "grey/{stem}.npy")
        for path in (self.folder / "grey").iterdir():
            np.save(path, sobel(np.load(path)))
        self.convert("grey/*.npy", f"right/{{stem}}.{self.extension}")
        return self.digests("right")

    def compare(self, count: int, repeats: int) -> tuple[dict[str, list[float]], dict[str, int]]:
        """Each contender's times, and the bytes of its results."""
        pictures = self.generate(count)
        megabytes = sum(path.stat().st_size for path in pictures) / 1e6
        print(f"{len(pictures)} {self.extension} files, {megabytes:.0f} MB, on {CORES} cores", flush=True)
        right = self.references()
        for contender in ("ratio", "plain"):  # These fill the caches of every device.
            self.run(contender, "in/*-0.*")
        times: dict[str, list[float]] = {"auto": [], "ratio": [], "processes": [], "plain": []}
        sizes = {}
        for contender in [*["auto", "ratio", "processes"] * repeats, "plain"]:
            if contender == "auto":  # A round begins.
                has_time = sum(map(sum, times.values())) < ROUNDS_S
            if not has_time and contender != "plain":
                continue
            seconds, sizes[contender] = self.run(contender)
            results = self.digests("out")
            if len(results) != len(pictures) or not right.items() <= results.items():
                sys.exit(f"{contender} gave wrong results")
            right = results
            times[contender].append(seconds)
        return times, sizes


def report(extension: str, times: dict[str, list[float]], sizes: dict[str, int]) -> bool:
    growth = sizes["auto"] / sizes["plain"]
    print(f"  auto saves {sizes['auto'] / 1e6:.0f} MB, {growth:.2f} times what the plain loop does")
    met = growth <= MOST_GROWTH
    for contender, runs in times.items():
        line = f"  {contender:<10}{statistics.median(runs):7.2f} s  ({' '.join(f'{run:.2f}' for run in runs)})"
        if least := LEAST_SPEEDUP[extension].get(contender):
            speedup = statistics.median(runs) / statistics.median(times["auto"])
            line += f"  auto is {speedup:.2f} times as fast: {'meets' if speedup >= least else 'misses'} {least}"
            met = met and speedup >= least
        print(line, flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pdlb-run", default="pdlb-run", help="its path, unless it is on PATH")
    parser.add_argument("--plain-images", default="plain-images", help="its path, unless it is on PATH")
    parser.add_argument("--device", default="gpu", help="for the plain loops")
    parser.add_argument("--formats", nargs="+", choices=["jpg", "png"], default=["jpg", "png"])
    parser.add_argument("--count", type=int, default=90, help="pictures of each size")
    parser.add_argument("--repeats", type=int, default=3, help="the most rounds; the plain loop runs once")
    parser.add_argument("--json", type=Path, help="a file for the figures")
    arguments = parser.parse_args()
    if min(arguments.count, arguments.repeats) < 1:
        parser.error("--count and --repeats must be 1 or more")
    for program in (arguments.pdlb_run, arguments.plain_images):
        if not shutil.which(program):
            parser.error(f"cannot find {program}: source the bundle's activate, or give the path")

    figures, met = {}, True
    with tempfile.TemporaryDirectory() as home:
        os.environ["PDLB_HOME"] = home
        for extension in arguments.formats:
            with tempfile.TemporaryDirectory() as folder:
                bench = Bench(arguments.pdlb_run, arguments.plain_images, arguments.device, extension, Path(folder))
                figures[extension], sizes = bench.compare(arguments.count, arguments.repeats)
            met = report(extension, figures[extension], sizes) and met
            if arguments.json:
                settings = {"version": 1, "cores": CORES, "count": arguments.count, "encode": ENCODE}
                arguments.json.write_text(json.dumps({**settings, "seconds": figures}, indent=2) + "\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
