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
from pathlib import Path
from typing import NamedTuple

ALLOWED_RATIO = 1.05
LEAST_GAIN_IF_EQUAL = 1.4
WARM_UPS = 2  # Turns that open the devices, build the programs and fill the history.
CODE = """
kernel void iterate(global float* a, int passes) {
    float x = a[get_global_id(0)];
    for (int pass = 0; pass < passes; ++pass) x = 0.5f * x * x + 0.25f;
    a[get_global_id(0)] = x;
}
"""


class Run(NamedTuple):
    seconds: float
    is_split: bool


def run_in_turns(pdlb_run: str, variants: dict[str, dict[str, object]], repeats: int) -> dict[str, list[Run]]:
    """One job at a time, in one process and in rotating order, so that the host's drift falls on all variants alike."""
    names = list(variants)
    order = [names[(turn + place) % len(names)] for turn in range(WARM_UPS + repeats) for place in range(len(names))]
    jobs = [
        {**variants[name], "name": f"run-{run}", "after": [f"run-{run - 1}"] if run else []}
        for run, name in enumerate(order)
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.json").write_text(json.dumps(jobs))
        subprocess.run([pdlb_run, f"{folder}/jobs.json", "--quiet", "--report", f"{folder}/r.json"], check=True)
        reported = json.loads(Path(folder, "r.json").read_text())["jobs"]
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for run in range(WARM_UPS * len(names), len(order)):
        seconds = reported[run]["end_s"] - reported[run - 1]["end_s"]
        runs[order[run]].append(Run(seconds, is_split=bool(reported[run]["parts"])))
    return runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdlb_run", help="the path of pdlb-run")
    parser.add_argument("--devices", nargs="+", default=["cpu0", "gpu0"])
    parser.add_argument("--elements", type=int, default=1 << 27)
    parser.add_argument("--passes", type=int, nargs="+", default=[1, 2, 4, 6, 8, 12, 16, 64])
    parser.add_argument("--repeats", type=int, default=15)
    arguments = parser.parse_args()

    gains: list[tuple[float, float]] = []  # After how unequal the devices are.
    for passes in arguments.passes:
        buffer = {"type": "float", "shape": [arguments.elements], "random": {"seed": 1}, "output": True}
        job = {"code": CODE, "buffers": {"a": buffer}, "kernel": "iterate", "global": ["a.size"], "args": ["a", passes]}
        variants = {device: {**job, "device": device} for device in arguments.devices}
        variants["split"] = {**job, "split": {"buffers": ["a"]}}
        runs = run_in_turns(arguments.pdlb_run, variants, arguments.repeats)
        times = {name: statistics.median(run.seconds for run in runs[name]) for name in variants}
        alone = [times[device] for device in arguments.devices]
        gain = min(alone) / times["split"]
        gains.append((max(alone) / min(alone), gain))
        figures = "".join(f"  {name} {1000 * seconds:7.1f} ms" for name, seconds in times.items())
        splits = f"in parts {sum(run.is_split for run in runs['split'])} times of {arguments.repeats}"
        print(f"{passes:4} passes{figures}  {gain:.2f} times as fast, {splits}", flush=True)
    is_never_slower = all(1 / gain <= ALLOWED_RATIO for _, gain in gains)
    return 0 if is_never_slower and min(gains)[1] >= LEAST_GAIN_IF_EQUAL else 1


if __name__ == "__main__":
    sys.exit(main())
