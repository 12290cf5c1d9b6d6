#!/usr/bin/env python3
"""Runs each workload of a pool as a pool of its own, and compares the policy auto with each device alone.

Options that this script does not know go to pdlb-bench. The exit status is 1 if auto is ever over 3% slower.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ALLOWED_RATIO = 1.03


def medians(command: list[str], job: object, contenders: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        pool, figures = Path(folder, "pool.json"), Path(folder, "figures.json")
        pool.write_text(json.dumps({"jobs": [job]}))
        options = ["--pool", str(pool), "--contenders", ",".join(contenders), "--no-floor", "--json", str(figures)]
        finished = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
        if finished.returncode != 0:
            sys.exit(finished.stderr)
        return {name: result["median_s"] for name, result in json.loads(figures.read_text())["contenders"].items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("pdlb_bench", help="the path of pdlb-bench")
    parser.add_argument("--pool", type=Path, default=Path(__file__).parent / "pools" / "large.json")
    parser.add_argument("--cpu-for", default="", metavar="REGEX", help="run cpu-only just for these workloads")
    arguments, passed_on = parser.parse_known_args()

    worst = 0.0
    for job in json.loads(re.sub(r"(?m)^\s*//.*", "", arguments.pool.read_text()))["jobs"]:
        rivals = ["gpu-only", "cpu-only"] if re.search(arguments.cpu_for, job["use"]) else ["gpu-only"]
        times = medians([arguments.pdlb_bench, *passed_on], job, ["auto", *rivals])
        ratio = times["auto"] / min(times[rival] for rival in rivals)
        worst = max(worst, ratio)
        figures = "".join(f"  {name} {1000 * seconds:7.1f} ms" for name, seconds in times.items())
        print(f"{job['use']:26}{ratio:5.2f}{figures}", flush=True)
    return 0 if worst <= ALLOWED_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
