#!/usr/bin/env python3
"""Times the programs of sequential.c, built by pdlb-cc and by cc -O3, at sizes that double until cc's takes a while.

The exit status is 1 if, with warm caches, a whole process is over 10% and over 20 ms slower at some size.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).with_name("sequential.c")
SIZES = [12, 25, 50, 100, 200, 400, 800, 1600, 3200, 6400]
WARMING_RUNS = 2


class Run(NamedTuple):
    process_s: float
    nest_s: float
    checksum: float


def run(program: Path, name: str, size: int) -> Run:
    start = time.monotonic()
    printed = subprocess.run([program, name, str(size)], check=True, capture_output=True, text=True).stdout
    return Run(time.monotonic() - start, *map(float, printed.split()))


def measure(folder: Path, name: str, size: int, repeats: int) -> tuple[Run, Run, Run]:
    """The quickest run of cc's program, and the first and the quickest warm run of pdlb-cc's."""
    first, *_ = (run(folder / "pooled", name, size) for _ in range(WARMING_RUNS))
    pairs = [(run(folder / "plain", name, size), run(folder / "pooled", name, size)) for _ in range(repeats)]
    for pooled in [first, *(pair[1] for pair in pairs)]:
        if not math.isclose(pooled.checksum, pairs[0][0].checksum, rel_tol=1e-12):
            sys.exit(f"the results of {name} differ at size {size}")
    return min(pair[0] for pair in pairs), first, min(pair[1] for pair in pairs)


def compare(folder: Path, names: list[str], seconds: float, repeats: int) -> bool:
    print(f"{'':12} {'size':>5} {'cc nest':>8} {'process':>8} {'pdlb nest':>10} {'process':>8} {'first run':>10}")
    gains = []
    losses = []
    for name in names:
        for size in SIZES:
            plain, first, pooled = measure(folder, name, size, repeats)
            if pooled.process_s > plain.process_s + max(0.1 * plain.process_s, 0.02):
                losses.append(f"{name} at {size}: {pooled.process_s:.3f} s against {plain.process_s:.3f} s")
            if plain.nest_s >= seconds:
                break
        gains.append((plain.nest_s / pooled.nest_s, plain.process_s / pooled.process_s))
        times = f"{plain.nest_s:8.3f} {plain.process_s:8.3f} {pooled.nest_s:10.3f} {pooled.process_s:8.3f}"
        print(f"{name:12} {size:5} {times} {first.process_s:10.3f}", flush=True)
    for what, ratios in zip(["nests", "processes"], zip(*gains, strict=True), strict=True):
        means = f"geometric mean {statistics.geometric_mean(ratios):.1f}, mean {statistics.mean(ratios):.1f}"
        print(f"{what}, times faster: {means}, best {max(ratios):.1f}")
    print("slower:", "; ".join(losses) or "at no size")
    return not losses


def main() -> int:
    names = re.findall(r'{"(\w+)", \1}', SOURCE.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdlb_cc", help="the path of pdlb-cc")
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--seconds", type=float, default=1, help="sizes stop doubling once cc's nest takes this long")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        os.environ.update(PDLB_HOME=f"{folder}/home", POCL_CACHE_DIR=f"{folder}/pocl")
        for compiler, program in [("cc", "plain"), (arguments.pdlb_cc, "pooled")]:
            subprocess.run([compiler, "-O3", SOURCE, "-o", folder / program, "-lm"], check=True)
        return 0 if compare(folder, arguments.programs, arguments.seconds, arguments.repeats) else 1


if __name__ == "__main__":
    sys.exit(main())
