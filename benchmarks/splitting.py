#!/usr/bin/env python3
"""Runs jobs that may split, and compares each with the same job whole on each device alone.

The jobs pass over the same data with ever more arithmetic, so they range from those that suit a CPU to those that suit
a GPU. The exit status is 1 if one is over 5% slower for its promise, or if the one that suits the devices most equally
gains less than 1.4 times.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

ALLOWED_RATIO = 1.05
LEAST_GAIN_IF_EQUAL = 1.4
CODE = """
kernel void iterate(global float* a, int passes) {
    float x = a[get_global_id(0)];
    for (int pass = 0; pass < passes; ++pass) x = 0.5f * x * x + 0.25f;
    a[get_global_id(0)] = x;
}
"""


def makespan_s(pdlb_run: str, job: dict[str, object], repeats: int) -> float:
    """Of a job that follows a first run of itself, so that the devices are open and its program is built."""
    jobs = [{**job, "name": f"run-{run}", "after": [f"run-{run - 1}"] if run else []} for run in range(1 + repeats)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.json").write_text(json.dumps(jobs))
        subprocess.run([pdlb_run, f"{folder}/jobs.json", "--quiet", "--report", f"{folder}/r.json"], check=True)
        ends: list[float] = [run["end_s"] for run in json.loads(Path(folder, "r.json").read_text())["jobs"]]
    return statistics.median(end - before for before, end in pairwise(ends))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdlb_run", help="the path of pdlb-run")
    parser.add_argument("--devices", nargs="+", default=["cpu0", "gpu0"])
    parser.add_argument("--elements", type=int, default=1 << 27)
    parser.add_argument("--passes", type=int, nargs="+", default=[1, 2, 4, 6, 8, 12, 16, 64])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    gains: list[tuple[float, float]] = []  # After how unequal the devices are.
    for passes in arguments.passes:
        buffer = {"type": "float", "shape": [arguments.elements], "random": {"seed": 1}, "output": True}
        job = {"code": CODE, "buffers": {"a": buffer}, "kernel": "iterate", "global": ["a.size"], "args": ["a", passes]}
        variants = {device: {**job, "device": device} for device in arguments.devices}
        variants["split"] = {**job, "split": {"buffers": ["a"]}}
        times = {name: makespan_s(arguments.pdlb_run, variant, arguments.repeats) for name, variant in variants.items()}
        alone = [times[device] for device in arguments.devices]
        gain = min(alone) / times["split"]
        gains.append((max(alone) / min(alone), gain))
        figures = "".join(f"  {name} {1000 * seconds:7.1f} ms" for name, seconds in times.items())
        print(f"{passes:4} passes{figures}  {gain:.2f} times as fast", flush=True)
    is_never_slower = all(1 / gain <= ALLOWED_RATIO for _, gain in gains)
    return 0 if is_never_slower and min(gains)[1] >= LEAST_GAIN_IF_EQUAL else 1


if __name__ == "__main__":
    sys.exit(main())
