#!/usr/bin/env python3
"""Times a whole pdlb-run of one small job against a minimal OpenCL program that does the same, with warm caches.

The exit status is 1 if pdlb-run takes over 50 ms more on some device.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ALLOWED_S = 0.05
JOB = {
    "code": "kernel void add(global float* a) { a[get_global_id(0)] += 1; }",
    "buffers": {"a": {"type": "float", "shape": [1024], "fill": 1, "save": "pdlb.bin"}},
    "kernel": "add",
    "global": [1024],
    "args": ["a"],
}


def seconds_of(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - start


def compare(pdlb_run: str, minimal: str, kind: str, repeats: int) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "jobs.json").write_text(json.dumps({"jobs": [{**JOB, "device": kind}]}))
        commands = [[pdlb_run, f"{folder}/jobs.json", "--quiet"], [minimal, kind, f"{folder}/minimal.bin"]]
        rounds = [[seconds_of(command) for command in commands] for _ in range(1 + repeats)][1:]
        if (folder / "pdlb.bin").read_bytes() != (folder / "minimal.bin").read_bytes():
            sys.exit(f"the two programs' results differ on the {kind}")
    ours, least = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"{kind}: pdlb-run {1000 * ours:.0f} ms, minimal program {1000 * least:.0f} ms: {1000 * (ours - least):+.0f} ms"
    )
    return bool(ours - least <= ALLOWED_S)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdlb_run", help="the path of pdlb-run")
    parser.add_argument("minimal", help="the path of minimal-opencl")
    parser.add_argument("--kinds", nargs="+", choices=["cpu", "gpu"], default=["cpu", "gpu"])
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    met = [compare(arguments.pdlb_run, arguments.minimal, kind, arguments.repeats) for kind in arguments.kinds]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
