#!/usr/bin/env python3
"""Times unmodified OpenCL programs under pdlb-run, xargs -P and GNU parallel, as whole commands that take turns.

It also times each program alone through pdlb-exec, and empty commands. The exit status is 1 if the programs' outputs
differ, if one is over 10% slower through pdlb-exec, or if the empty commands take 20% longer than under xargs.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

APPLICATIONS = ("product", "heat", "covariance", "lookup")
CORES = len(os.sched_getaffinity(0))

Contender = Callable[[], tuple[float, list[str]]]


def timed(command: list[str], lines: Path | None = None) -> tuple[float, list[str]]:
    """The seconds that it takes, and its lines of output in order."""
    with open(lines or os.devnull) as stdin:
        start = time.monotonic()
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
        seconds = time.monotonic() - start
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} has failed:\n{done.stderr}")
    return seconds, sorted(done.stdout.splitlines())


def medians(contenders: dict[str, Contender], repeats: int) -> dict[str, float]:
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(repeats)]
    outputs = [output for each in rounds for _, output in each.values()]
    if any(output != outputs[0] for output in outputs):
        sys.exit("the outputs differ")
    return {name: statistics.median(each[name][0] for each in rounds) for name in contenders}


def empty_caches(folder: Path) -> None:
    for variable in ("PDLB_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"):
        os.environ[variable] = tempfile.mkdtemp(dir=folder)


def xargs(lines: Path, width: int) -> Contender:
    """It starts each line's program itself, with no shell."""
    program = lines.read_text().split()[0]
    arguments = lines.with_suffix(".arguments")
    arguments.write_text(lines.read_text().replace(f"{program} ", ""))
    return partial(timed, ["xargs", "-P", str(width), "-L", "1", program], arguments)


def compare_batches(lines: Path, repeats: int) -> None:
    def pdlb_run() -> tuple[float, list[str]]:
        return timed(["pdlb-run", "--quiet", "--commands", str(lines)])

    contenders = {f"xargs -P {width}": xargs(lines, width) for width in sorted({max(CORES // 4, 1), CORES, 2 * CORES})}
    if shutil.which("parallel"):
        contenders["GNU parallel"] = lambda: timed(["parallel"], lines)
    contenders["pdlb-run"] = pdlb_run
    for name in (f"xargs -P {CORES}", "pdlb-run"):
        empty_caches(lines.parent)
        print(f"{name}, from empty caches: {contenders[name]()[0]:.2f} s")
    medians(contenders, 2)
    seconds = medians(contenders, repeats)
    timed(["pdlb-service", "start"])
    pdlb_run()
    seconds |= medians({"pdlb-run, with the service": pdlb_run}, repeats)
    best = min(value for name, value in seconds.items() if name.startswith("xargs"))
    for name, value in seconds.items():
        print(f"{name}: {value:.2f} s, {best / value:.2f}x the best xargs")


def compare_alone(commands: list[list[str]], repeats: int) -> bool:
    speedups = []
    for command in commands:
        contenders: dict[str, Contender] = {
            "own": partial(timed, command),
            "pdlb": partial(timed, ["pdlb-exec", *command]),
        }
        medians(contenders, 1)
        own, ours = medians(contenders, repeats).values()
        print(f"{' '.join(command[1:])} alone: {1000 * own:.0f} ms, and {1000 * ours:.0f} ms through pdlb-exec")
        speedups.append(own / ours)
    print(f"alone: {statistics.median(speedups):.2f}x at the median, and {min(speedups):.2f}x at worst")
    return min(speedups) >= 1 / 1.1


def compare_empty_commands(lines: Path, count: int, repeats: int) -> bool:
    program = shutil.which("true") or "true"
    lines.write_text("".join(f"{program} {number}\n" for number in range(count)))
    contenders: dict[str, Contender] = {
        "xargs": xargs(lines, CORES),
        "pdlb-run": lambda: timed(["pdlb-run", "--quiet", "--commands", str(lines)]),
    }
    theirs, ours = medians(contenders, repeats).values()
    print(f"{count} empty commands: xargs {theirs:.2f} s, pdlb-run {ours:.2f} s")
    return ours <= 1.2 * theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of plain-program; pdlb's commands must be on the PATH")
    parser.add_argument("--sizes", type=int, nargs="+", default=[128, 256, 512], help="multiples of 16")
    parser.add_argument("--copies", type=int, default=5, help="of each application and size, in a batch")
    parser.add_argument("--empty", type=int, default=10000, help="the number of empty commands")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    program = str(arguments.program.resolve())
    commands = [[program, name, str(size)] for name in APPLICATIONS for size in arguments.sizes]
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder) / "commands.txt"
        lines.write_text("".join(" ".join(command) + "\n" for command in commands * arguments.copies))
        try:
            compare_batches(lines, arguments.repeats)
            is_never_slower = compare_alone([*commands, [program, "waits", "16"]], arguments.repeats)
        finally:
            timed(["pdlb-service", "stop"])
        return 0 if compare_empty_commands(lines, arguments.empty, arguments.repeats) and is_never_slower else 1


if __name__ == "__main__":
    sys.exit(main())
