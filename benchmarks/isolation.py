#!/usr/bin/env python3
"""Times a standard pool from Python, with and without isolation, in turns. The data is in NumPy arrays.

A run is from the submission of jobs that are already built until all their futures are complete. The exit status is 1
if isolation costs more than 10% on `large`, or more than 5 µs for each job of `tiny`.
"""

import argparse
import json
import math
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import pdlb

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parent / "kernels"
FUNCTIONS = {"roundup": lambda value, step: math.ceil(value / step) * step, "log2": math.log2}

MakeJob = Callable[[], pdlb.Job]


def read_json(path: Path) -> Any:
    return json.loads(re.sub(r"(?m)^//.*", "", path.read_text()))


def evaluate(expression: Any, names: dict[str, Any]) -> Any:
    """The expressions of the shipped workloads are valid in Python too."""
    if isinstance(expression, list):
        return tuple(evaluate(part, names) for part in expression)
    if isinstance(expression, dict):
        return pdlb.local(evaluate(expression["local"], names), np.uint8)
    value = eval(str(expression), dict(FUNCTIONS), names)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def add_steps(job: pdlb.Job, steps: list[dict[str, Any]], names: dict[str, Any]) -> None:
    for step in steps:
        if "for" in step:
            for index in range(*evaluate([step["from"], step["to"], step.get("step", 1)], names)):
                add_steps(job, step["steps"], {**names, step["for"]: index})
        else:
            size, arguments, local = (evaluate(step[key], names) for key in ("global", "args", "local"))
            job.launch(step["kernel"], size, *arguments, local=local)


def workload_job(name: str, size: int) -> MakeJob:
    path = KERNELS / f"{name}.json"
    (workload,) = read_json(path)["jobs"]
    program = pdlb.Program.from_file(path.parent / workload["source"])
    params = {**workload["params"], "n": size}
    buffers = {key: (spec, evaluate(spec["shape"], params)) for key, spec in workload["buffers"].items()}
    arrays = {}
    for key, (spec, shape) in buffers.items():
        if random := spec.get("random"):
            low, high = random.get("min", 0), random.get("max", 1)
            arrays[key] = np.random.default_rng(size).random(shape, np.float32) * (high - low) + low
        elif spec.get("output"):
            arrays[key] = np.zeros(shape, np.float32)
    updated = {key: arrays[key].copy() for key, (spec, _) in buffers.items() if "random" in spec and "output" in spec}

    def make() -> pdlb.Job:
        job = pdlb.Job(program, name=f"{name}-{size}")
        names = dict(params)
        for key, (spec, shape) in buffers.items():
            if key in updated:
                arrays[key][...] = updated[key]
            mode = pdlb.inout if key in updated else pdlb.out if spec.get("output") else pdlb.in_
            names[key] = mode(arrays[key]) if key in arrays else job.scratch(shape, np.float32)
        add_steps(job, workload["steps"], names)
        return job

    return make


def jobs_of(pool: str) -> list[MakeJob]:
    entries = read_json(HERE / "pools" / f"{pool}.json")["jobs"]
    if pool != "tiny":
        return [workload_job(entry["use"], size) for entry in entries for size in entry["sweep"]["n"]]
    (entry,) = entries
    program = pdlb.Program.from_source(entry["code"])

    def adding(array: Any) -> MakeJob:
        return lambda: pdlb.Job(program).launch(entry["kernel"], array.size, pdlb.inout(array), local=entry["local"])

    return [adding(np.zeros(entry["global"], np.float32)) for _ in range(entry["sweep"]["i"]["to"])]


def seconds_of(pool: pdlb.Pool, makers: list[MakeJob]) -> float:
    jobs = [make() for make in makers]
    start = time.monotonic()
    for future in pool.submit_many(jobs):
        future.result()
    return time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", choices=["large", "small", "tiny"])
    parser.add_argument("--repeats", type=int, default=7, help="timed runs of each, after two to warm up")
    options = parser.parse_args()
    makers = jobs_of(options.pool)
    with pdlb.Pool(isolated=False) as local, pdlb.Pool() as isolated:
        print(", ".join(device.name for device in local.devices))
        rounds = [[seconds_of(pool, makers) for pool in (local, isolated)] for _ in range(2 + options.repeats)][2:]
    local_s, isolated_s = (statistics.median(times) for times in zip(*rounds, strict=True))
    share, each_us = isolated_s / local_s - 1, 1e6 * (isolated_s - local_s) / len(makers)
    print(f"{options.pool}: {1e3 * local_s:.1f} ms in this process, {1e3 * isolated_s:.1f} ms isolated")
    print(f"isolation costs {share:.1%}, or {each_us:.1f} µs for each job")
    return int({"large": share > 0.1, "tiny": each_us > 5}.get(options.pool, False))


if __name__ == "__main__":
    sys.exit(main())
