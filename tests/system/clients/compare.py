"""Runs the long cases through pdlb and on PoCL itself, and prints the counts and the cases that differ."""

import argparse
import difflib
import random
import re
import signal
import sys
import time
from collections import Counter

import cases
from runners import OnPocl, ThroughPdlb

CLBLAST_ROUTINES = [
    "xaxpy",
    "xdot",
    "xnrm2",
    "xamax",
    "xgemv",
    "xger",
    "xtrsv",
    "xomatcopy",
    "xim2col",
    "xsyrk",
    "xgemm",
]
FFMPEG_FILTERS = [
    "avgblur_opencl=3",
    "boxblur_opencl",
    "convolution_opencl",
    "dilation_opencl",
    "erosion_opencl",
    "nlmeans_opencl=r=5",
    "pad_opencl=400:300:8:8",
    "prewitt_opencl",
    "roberts_opencl",
    "sobel_opencl",
    "transpose_opencl",
    "unsharp_opencl",
    "split[a][b];[a][b]overlay_opencl=16:16",
]
CLIENTS = {
    "piglit": cases.piglit,
    "clpeak": lambda: [cases.clpeak()],
    "clblast-tests": lambda: [cases.clblast(routine) for routine in CLBLAST_ROUTINES],
    "python3-opencv": lambda: [cases.python_client("opencv", "all")],
    "ffmpeg": lambda: [cases.ffmpeg(filters) for filters in FFMPEG_FILTERS],
}


def verdict_of(case, run, pocl):
    """PoCL runs a test of piglit's, which checks its own results, only if that has not passed through pdlb."""
    is_piglits = case.essence is cases.piglit_results
    lines = case.essence(run.out)
    if is_piglits and run.status == 0 and lines[-1:] == ["pass"]:
        return "passed"
    if case.name in cases.STRAYING_PIGLIT_TESTS and "writes outside" in run.err:
        return "stopped by a guard, rightly"
    reference = case.run_on(pocl)
    expected = case.essence(reference.out)
    if (run.status, lines) == (reference.status, expected) and run.status is not None:
        if is_piglits and lines:
            return f"{lines[-1]} on both"
        return "the same" if run.status == 0 else "fail on both"
    print(f"{case.name}: status {reference.status} on PoCL, and {run.status} through pdlb")
    changes = difflib.unified_diff(expected, lines, "PoCL", "pdlb", n=0, lineterm="")
    for line in [*list(changes)[:12], *run.err.splitlines()[-4:]]:
        print("   ", line)
    return "not passed on PoCL" if is_piglits and expected[-1:] != ["pass"] else "different"


def main():
    parser = argparse.ArgumentParser(prog="scripts/clients", description=__doc__)
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=f"{', '.join(CLIENTS)} (default: all)")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu", help="gpu is PoCL with a GPU's data path")
    parser.add_argument("--match", default="", metavar="REGEX", help="only the cases whose names have this")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="for each client; its cases are shuffled")
    parser.add_argument("--verbose", action="store_true", help="print a line for each case")
    options = parser.parse_args()
    clients = options.clients or list(CLIENTS)
    for client in clients:
        if client not in CLIENTS:
            parser.error(f"'{client}' is not one of {', '.join(CLIENTS)}")
        if not cases.IS_INSTALLED[client]:
            parser.error(f"{client} is not installed: run scripts/setup --checks")
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the service is stopped.
    differences = 0
    with OnPocl(timeout_s=3600) as pocl, ThroughPdlb(options.device, timeout_s=3600) as pdlb:
        for client in clients:
            chosen = [case for case in CLIENTS[client]() if re.search(options.match, case.name)]
            random.Random(0).shuffle(chosen)
            verdicts, routes = Counter(), Counter()
            until = time.monotonic() + 60 * options.minutes
            for case in chosen:
                if (start := time.monotonic()) > until:
                    break
                run = case.run_on(pdlb)
                seconds = time.monotonic() - start
                verdict = verdict_of(case, run, pocl)
                verdicts[verdict] += 1
                routes[run.route or "none"] += 1
                if options.verbose or run.route in ("private", "direct"):
                    print(f"{case.name}: {verdict}; route {run.route}; {seconds:.1f} s")
            print(f"{client}: {verdicts.total()} of {len(chosen)} cases: {dict(verdicts)}; routes: {dict(routes)}")
            differences += verdicts["different"]
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
