#!/usr/bin/env python3
"""Times pdlb-run on a job file as a user waits for it: several runs in a row from empty caches, and with the service.

It does so with the default devices, and with each single one, and prints each run's median over the repeats. The exit
status is 1 if the default takes over 5% longer than the best single device in any run of the series.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ALLOWED_RATIO = 1.05
SERVICE = "service"


def timed_run(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True)
    return time.monotonic() - start


def series(jobs: str, contender: str, runs: int) -> list[float]:
    """Deleting the caches also ends the compiles that go on in the background."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for variable in ("PDLB_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"):
            os.environ[variable] = str(Path(folder, variable))
        command = ["pdlb-run", jobs, "--quiet", "--out", folder]
        if contender != SERVICE:
            choice = [] if contender == "default" else ["--devices", contender]
            return [timed_run(command + choice) for _ in range(runs)]
        subprocess.run(["pdlb-service", "start"], check=True, stdout=subprocess.DEVNULL)
        try:
            return [timed_run(command) for _ in range(runs)]
        finally:
            subprocess.run(["pdlb-service", "stop"], check=True, stdout=subprocess.DEVNULL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", help="a job file; pdlb's commands must be on the PATH")
    parser.add_argument("--singles", nargs="+", default=["gpu"], help="the devices to compare with")
    parser.add_argument("--runs", type=int, default=6)
    parser.add_argument("--repeats", type=int, default=3, help="of each series; the contenders take turns")
    parser.add_argument("--no-service", action="store_true", help="leave out the series with pdlb-service")
    arguments = parser.parse_args()
    contenders = ["default", *arguments.singles, *([] if arguments.no_service else [SERVICE])]
    repeats = [
        {name: series(arguments.jobs, name, arguments.runs) for name in contenders} for _ in range(arguments.repeats)
    ]
    medians = {
        name: [statistics.median(each[name][run] for each in repeats) for run in range(arguments.runs)]
        for name in contenders
    }
    for name, seconds in medians.items():
        print(f"{name:8}", *(f"{each:6.2f}" for each in seconds))
    best = [min(medians[name][run] for name in arguments.singles) for run in range(arguments.runs)]
    return int(any(own > ALLOWED_RATIO * least for own, least in zip(medians["default"], best, strict=True)))


if __name__ == "__main__":
    sys.exit(main())
