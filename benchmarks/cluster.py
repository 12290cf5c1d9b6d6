#!/usr/bin/env python3
"""Runs heavy and light jobs on two ranks of one core each, with all the heavy ones starting on rank 0.

The two queues are equally long, so only their seconds tell them apart. The exit status is 1 unless auto is at least 1.7
times as fast as none. Options that this script does not know go to mpirun.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from splitting import CODE

LEAST_GAIN = 1.7


def pool(heavy_jobs: int) -> list[dict[str, object]]:
    """Jobs are dealt in turn, so the even ones start on rank 0."""
    return [
        {
            "sweep": {"i": {"to": 2 * heavy_jobs}},
            "params": {"passes": "10 + (1 - i % 2) * (2000 + 1000 * (i % 5))"},
            "code": CODE,
            "buffers": {"a": {"type": "float", "shape": [8192], "random": {"seed": "i"}, "output": True}},
            "kernel": "iterate",
            "global": ["a.size"],
            "args": ["a", "passes"],
        }
    ]


def times_s(command: list[str], folder: str, method: str) -> tuple[float, float]:
    """The makespan, and the whole time of rank 0."""
    options = ["--sharing", method, "--devices", "cpu", "--quiet", "--report", f"{folder}/r.json"]
    subprocess.run([*command, f"{folder}/jobs.json", *options], check=True)
    report = json.loads(Path(folder, "r.json").read_text())
    return report["makespan_s"], report["process_s"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("pdlb_cluster", help="the path of pdlb-cluster")
    parser.add_argument("--heavy-jobs", type=int, default=40)
    parser.add_argument("--also", nargs="+", default=[], metavar="METHOD", help="other methods to time")
    parser.add_argument("--repeats", type=int, default=5)
    arguments, for_mpirun = parser.parse_known_args()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # The ranks share out mpirun's cores.
    command = ["mpirun", *for_mpirun, "-n", "2", arguments.pdlb_cluster]
    runs: dict[str, list[tuple[float, float]]] = {method: [] for method in ["none", "auto", *arguments.also]}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PDLB_HOME"] = folder
        Path(folder, "jobs.json").write_text(json.dumps(pool(arguments.heavy_jobs)))
        times_s(command, folder, "auto")  # Fills the caches.
        for _ in range(arguments.repeats):
            for method, times in runs.items():
                times.append(times_s(command, folder, method))

    makespans = {method: statistics.median(run[0] for run in times) for method, times in runs.items()}
    for method, makespan_s in makespans.items():
        whole_s = statistics.median(run[1] for run in runs[method])
        gain = makespans["none"] / makespan_s
        print(f"{method:22}makespan {makespan_s:6.2f} s  in all {whole_s:6.2f} s  {gain:.2f} times as fast")
    return 0 if makespans["none"] >= LEAST_GAIN * makespans["auto"] else 1


if __name__ == "__main__":
    sys.exit(main())
