#!/usr/bin/env python3
"""Times kernels whose indices come from data, with guards and without.

pdlb has no option that turns guards off, so the runs without them hide pdlb-features. Usage: guards.py [--device gpu]
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np

import pdlb

SOURCE = """
kernel void sparse_product(global const int* starts, global const int* columns, global const float* values,
                           global const float* x, global float* y) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * x[columns[k]];
    y[row] = sum;
}

kernel void graph_search(global const int* starts, global const int* neighbours, global const int* depth,
                         global int* next, int level) {
    int node = get_global_id(0);
    if (depth[node] != level) return;
    for (int k = starts[node]; k < starts[node + 1]; ++k) {
        int other = neighbours[k];
        if (depth[other] > level) next[other] = level + 1;
    }
}

kernel void histogram(global const int* keys, global int* bins) { atomic_inc(&bins[keys[get_global_id(0)]]); }
"""
LAUNCHES = 20
GROUP = 256


def time_kernels(device: str, rows: int, repeats: int) -> dict[str, float]:
    """The seconds of one launch of each kernel, on data that stays on the device."""
    logging.getLogger("pdlb").setLevel(logging.ERROR)
    random = np.random.default_rng(1)
    starts = np.concatenate([[0], np.cumsum(random.integers(1, 32, rows))]).astype(np.int32)
    edges = int(starts[-1])
    near = (np.repeat(np.arange(rows), np.diff(starts)) + random.integers(-5000, 5000, edges)) % rows
    graph = [pdlb.shared(starts), pdlb.shared(near.astype(np.int32))]
    inputs: dict[str, tuple[int, list[Any], type, list[int]]] = {
        "sparse_product": (
            rows,
            [*graph, *(pdlb.shared(np.ones(n, np.float32)) for n in (edges, rows))],
            np.float32,
            [],
        ),
        "graph_search": (rows, [*graph, pdlb.shared(random.integers(0, 4, rows, np.int32))], np.int32, [1]),
        "histogram": (8 * rows, [pdlb.shared(random.integers(0, 4096, 8 * rows, np.int32))], np.int32, []),
    }
    program = pdlb.Program.from_source(SOURCE)
    times = {}
    with pdlb.Pool(devices=device, isolated=False) as pool:
        for kernel, (items, buffers, result_type, numbers) in inputs.items():
            seconds = []
            for _ in range(repeats + 1):
                job = pdlb.Job(program)
                result = job.scratch(rows, result_type)
                for _ in range(LAUNCHES):
                    job.launch(kernel, items, *buffers, result, *numbers, local=GROUP)
                start = time.perf_counter()
                pool.submit(job).result()
                seconds.append((time.perf_counter() - start) / LAUNCHES)
            times[kernel] = statistics.median(seconds[1:])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=1 << 20, help=f"a multiple of {GROUP}")
    parser.add_argument("--repeats", type=int, default=3, help="jobs in each process")
    parser.add_argument("--rounds", type=int, default=5, help="processes of each kind, which take turns")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(time_kernels(options.device, options.rows, options.repeats)))
        return

    def measure(home: str, **changes: str) -> dict[str, float]:
        environment = os.environ | {"PDLB_HOME": home} | changes
        output = subprocess.check_output([sys.executable, *sys.argv, "--child"], env=environment)
        times: dict[str, float] = json.loads(output)
        return times

    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as other:
        rounds = [(measure(home), measure(other, PDLB_FEATURES="/missing")) for _ in range(options.rounds)]
    print("kernel,guarded_ms,unguarded_ms,ratio")
    for kernel in rounds[0][0]:
        guarded, plain = (statistics.median(pair[side][kernel] for pair in rounds) for side in (0, 1))
        print(f"{kernel},{1e3 * guarded:.3f},{1e3 * plain:.3f},{guarded / plain:.3f}")


if __name__ == "__main__":
    main()
