"""The runs of other people's OpenCL programs, and what must be the same in each on PoCL and through pdlb."""

import ast
import gzip
import importlib.util
import json
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from runners import Run

HERE = Path(__file__).resolve().parent
PIGLIT = next(Path("/usr/lib").glob("*/piglit"), None)

IS_INSTALLED = {
    "clinfo": shutil.which("clinfo"),
    "piglit": PIGLIT,
    "clpeak": shutil.which("clpeak"),
    "clblast-tests": shutil.which("clblast_test_xaxpy"),
    "python3-pyopencl": importlib.util.find_spec("pyopencl"),
    "python3-opencv": importlib.util.find_spec("cv2"),
    "ffmpeg": shutil.which("ffmpeg"),
}

# These tests write outside their buffers. PoCL does not notice, and pdlb's guards do.
STRAYING_PIGLIT_TESTS = {
    f"program@execute@{name}"
    for name in ["atomic_int64_cmpxchg-local", "bswap", "clz-optimizations", "constant-load", "pyrit-wpa-psk"]
}

# pdlb's platform has a name of its own, and shows nothing that only the direct route has.
OWN_ANSWERS = (
    r"CL_PLATFORM_(NAME|EXTENSIONS|ICD_SUFFIX|HOST_TIMER)"
    r"|CL_DEVICE_(PARTITION|SVM|EXECUTION_CAPABILITIES|BUILT_IN|EXTENSIONS|COMMAND_BUFFER|IL)"
    r"|CL_DEVICE_\w+_MEM_CAPABILITIES_INTEL"
)


@dataclass
class Case:
    name: str
    command: list
    essence: Callable[[str], list[str]] = str.splitlines  # The lines of its output that must be the same.
    folder: Path | None = None

    def run_on(self, runner) -> Run:
        return runner.run(self.command, self.folder)


def piglit_results(out):
    reports = [json.loads(line) for line in re.findall(r"^PIGLIT: (.*)", out, re.MULTILINE)]
    parts = [f"{name}: {result}" for report in reports for name, result in report.get("subtest", {}).items()]
    return parts + [report["result"] for report in reports if "result" in report]


def piglit():
    """Its `cl` profile, and the two tests of the API that the profile leaves out."""
    cases = []
    with gzip.open(PIGLIT / "tests/cl.xml.gz") as profile:
        for test in ElementTree.parse(profile).iter("Test"):
            options = {option.get("name"): option.get("value") for option in test}
            if "filename" in options:
                program, *arguments = "cl-program-tester", PIGLIT / ast.literal_eval(options["filename"])
            else:
                program, *arguments = ast.literal_eval(options["command"])
            cases.append(Case(test.get("name"), [PIGLIT / "bin" / program, *arguments], piglit_results, PIGLIT))
    for name in "api-enqueue-map-buffer", "custom-use-sub-buffer-in-kernel":
        cases.append(Case(name.replace("-", "@", 1), [PIGLIT / f"bin/cl-{name}"], piglit_results, PIGLIT))
    return cases


def clinfo():
    def without_own_answers(out):
        lines = [" ".join(re.sub(r"^\[\w+/.\]", "", line).split()) for line in out.splitlines()]
        return [line for line in lines if not re.match(OWN_ANSWERS, line)]

    return Case("clinfo", ["clinfo", "--raw"], without_own_answers)


def clpeak(*options):
    def without_figures(out):
        return [re.sub(r": *[\d.]+( us)?$", ": a figure", line) for line in out.splitlines() if "Platform" not in line]

    return Case(" ".join(["clpeak", *options]), ["clpeak", *options], without_figures)


def clblast(routine):
    return Case(f"clblast {routine}", [f"clblast_test_{routine}"])


def python_client(name, *arguments):
    return Case(" ".join([name, *arguments]), [sys.executable, "-B", HERE / f"{name}_client.py", *arguments])


def ffmpeg(filters, pixels="yuv420p"):
    """It prints a checksum for each frame."""
    device = ["-init_hw_device", "opencl=device", "-filter_hw_device", "device"]
    source = ["-f", "lavfi", "-i", "testsrc2=size=318x238:rate=4:duration=1"]
    graph = f"format={pixels},hwupload,{filters},hwdownload,format={pixels}"
    return Case(f"ffmpeg {filters}", ["ffmpeg", "-v", "error", *device, *source, "-vf", graph, "-f", "framecrc", "-"])
