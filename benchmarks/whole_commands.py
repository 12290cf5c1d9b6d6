#!/usr/bin/env python3
"""Times pdlb-run on a job file as a user waits for it: several runs in a row from empty caches, and with the service.

It does so with the default devices, and with each single one. The exit status is 1 if the default ever takes over 5%
longer than the best single device in the same run of the series.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ALLOWED_RATIO = 1.05


def series(command: list[str], runs: int, folder: Path) -> list[float]:
    seconds = []
    for _ in range(runs):
        start = time.monotonic()
        subprocess.run([*command, "--quiet", "--out", folder], check=True)
        seconds.append(time.monotonic() - start)
    return seconds


def show(name: str, seconds: list[float]) -> None:
    print(f"{name:8}", *(f"{each:6.2f}" for each in seconds), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", help="a job file; pdlb's commands must be on the PATH")
    parser.add_argument("--singles", nargs="+", default=["gpu"], help="the devices to compare with")
    parser.add_argument("--runs", type=int, default=6)
    arguments = parser.parse_args()
    command = ["pdlb-run", arguments.jobs]
    singles = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        # The default comes last, since its compiles may go on in the background.
        for device in [*arguments.singles, "default"]:
            folder = Path(name, device)
            for variable in ("PDLB_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"):
                os.environ[variable] = str(folder / variable)
            choice = [] if device == "default" else ["--devices", device]
            singles.append(series(command + choice, arguments.runs, folder))
            show(device, singles[-1])
        default = singles.pop()
        subprocess.run(["pdlb-service", "start"], check=True, stdout=subprocess.DEVNULL)
        try:
            show("service", series(command, arguments.runs, folder))
        finally:
            subprocess.run(["pdlb-service", "stop"], check=True, stdout=subprocess.DEVNULL)
    return int(any(own > ALLOWED_RATIO * min(others) for own, *others in zip(default, *singles, strict=True)))


if __name__ == "__main__":
    sys.exit(main())
