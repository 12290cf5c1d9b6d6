#!/usr/bin/env python3
"""Measures how pdlb-run's time and memory grow with the number of jobs and with the size of their data.

Peak memory is the sum of the supervisor's and the worker's highest resident sizes. Options that this script
does not know, such as --devices, go to pdlb-run. The exit status is 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

Job = dict[str, object]

MB = 1_000_000
MIB = 1 << 20
MAX_TIME_RATIO = 12
MAX_PEAK_BYTES = 500 * MB
# The allocator's slack and the staging rings, which a run of one job does not reach.
MEMORY_MARGIN_BYTES = 256 * MIB
CODE = "kernel void add(global float* a, float v) { a[get_global_id(0)] += v; }"


@dataclass(frozen=True)
class Measure:
    seconds: float
    supervisor_bytes: int
    worker_bytes: int

    @property
    def peak_bytes(self) -> int:
        return self.supervisor_bytes + self.worker_bytes

    def __str__(self) -> str:
        parts = f"{self.supervisor_bytes / MB:.0f} + {self.worker_bytes / MB:.0f}"
        return f"{self.seconds:7.2f} s  {self.peak_bytes / MB:6.0f} MB ({parts})"


def add_job(name: str, elements: int, seed: int | str) -> Job:
    buffer = {"type": "float", "shape": [elements], "random": {"seed": seed}, "output": True}
    launch = {"kernel": "add", "global": ["a.size"], "args": ["a", 1]}
    return {"name": name, "code": CODE, "buffers": {"a": buffer}, **launch}


def swept(count: int, elements: int = 1024) -> list[Job]:
    return [{**add_job("add-{i}", elements, "i"), "sweep": {"i": {"from": 0, "to": count}}}]


def written_out(count: int) -> list[Job]:
    return [add_job(f"add-{index}", 1024, index) for index in range(count)]


def read_proc(path: str) -> str:
    """Empty if the process has gone."""
    try:
        return Path("/proc", path).read_text()
    except OSError:
        return ""


def resident_peak(pid: int) -> int:
    """Some sandboxes keep no high-water mark, and there the samples of the present size must do."""
    lines = read_proc(f"{pid}/status").splitlines()
    return max((int(line.split()[1]) * 1024 for line in lines if line.startswith(("VmHWM", "VmRSS"))), default=0)


def find_child(parent: int) -> int | None:
    for entry in Path("/proc").glob("[0-9]*"):
        if read_proc(f"{entry.name}/stat").rpartition(")")[2].split()[1:2] == [str(parent)]:
            return int(entry.name)
    return None


def run_once(command: list[str], jobs: list[Job]) -> Measure:
    with tempfile.TemporaryDirectory() as folder:
        job_file = Path(folder, "jobs.json")
        job_file.write_text(json.dumps({"jobs": jobs}))
        start = time.monotonic()
        process = subprocess.Popen([*command, str(job_file), "--quiet", "--report", f"{folder}/report.json"])
        worker = None
        supervisor_bytes = worker_bytes = 0
        while process.poll() is None:
            worker = worker or find_child(process.pid)
            supervisor_bytes = max(supervisor_bytes, resident_peak(process.pid))
            worker_bytes = max(worker_bytes, resident_peak(worker) if worker else 0)
            time.sleep(0.01)
        if process.returncode != 0:
            sys.exit(f"pdlb-run ended with status {process.returncode}")
        return Measure(time.monotonic() - start, supervisor_bytes, worker_bytes)


@dataclass
class Benchmark:
    command: list[str]
    repeats: int
    measures: dict[str, Measure]
    all_met: bool = True

    def measure(self, label: str, jobs: list[Job], *options: str) -> Measure:
        """The median time and the highest memory."""
        runs = [run_once([*self.command, *options], jobs) for _ in range(self.repeats)]
        largest = max(runs, key=lambda run: run.peak_bytes)
        seconds = statistics.median(run.seconds for run in runs)
        self.measures[label] = Measure(seconds, largest.supervisor_bytes, largest.worker_bytes)
        print(f"{label:36}{self.measures[label]}", flush=True)
        return self.measures[label]

    def judge(self, met: bool, text: str) -> None:
        self.all_met &= met
        print(f"  {'met' if met else 'MISSED'}: {text}", flush=True)

    def many_jobs(self, kind: str, make: Callable[[int], list[Job]], count: int) -> None:
        few = self.measure(f"{count // 10:,} jobs, {kind}", make(count // 10))
        many = self.measure(f"{count:,} jobs, {kind}", make(count))
        ratio = many.seconds / few.seconds
        self.judge(ratio <= MAX_TIME_RATIO, f"{ratio:.1f} times as long; at most {MAX_TIME_RATIO}")
        self.judge(many.peak_bytes < MAX_PEAK_BYTES, f"{many.peak_bytes / MB:.0f} MB; under {MAX_PEAK_BYTES // MB}")

    def much_data(self, limit_bytes: int) -> None:
        option = f"--memory={limit_bytes}"
        elements = limit_bytes // 4 // 4  # Four jobs fit at once.
        run_once([*self.command, option], swept(4, elements))
        fixed = self.measure("small jobs, for the fixed overhead", swept(10_000), option)
        pool = self.measure(f"{10 * limit_bytes // MIB:,} MiB in {limit_bytes // MIB} MiB", swept(40, elements), option)
        allowed = fixed.peak_bytes + limit_bytes + MEMORY_MARGIN_BYTES
        self.judge(pool.peak_bytes <= allowed, f"{pool.peak_bytes / MB:.0f} MB; at most {allowed / MB:.0f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("pdlb_run", help="the path of pdlb-run")
    parser.add_argument("--jobs", type=int, default=100_000, help="the larger number of jobs")
    parser.add_argument("--memory-mib", type=int, default=512, help="the limit for the pool of ten times as much")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="write the figures here")
    arguments, passed_on = parser.parse_known_args()

    benchmark = Benchmark([arguments.pdlb_run, *passed_on], arguments.repeats, {})
    run_once(benchmark.command, swept(10_000))  # Fills the caches.
    benchmark.many_jobs("swept", swept, arguments.jobs)
    benchmark.many_jobs("written out", written_out, arguments.jobs)
    benchmark.much_data(arguments.memory_mib * MIB)
    if arguments.json:
        measures = {label: asdict(measure) for label, measure in benchmark.measures.items()}
        arguments.json.write_text(json.dumps({"version": 1, "measures": measures}, indent=2) + "\n")
    return 0 if benchmark.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
