"""A folder in which real ranks of pdlb-cluster run jobs.json, on this machine alone."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROGRAMS = Path(os.environ["PDLB_BINARY_DIR"], "bin")
MPIRUN = [os.environ["PDLB_MPIRUN"], "--allow-run-as-root", "--oversubscribe"]
HOME = tempfile.TemporaryDirectory()
os.environ.update(
    PDLB_HOME=HOME.name,
    PDLB_SYSFS=HOME.name,
    TERM="xterm",
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,vader",
    OMPI_MCA_btl_vader_single_copy_mechanism="none",
    OMPI_MCA_oob_tcp_if_include="lo",
)

# One program, since each new one takes half a second.
KERNELS = """
kernel void churn(global uint* a, uint v, uint passes) {
    for (uint pass = 0; pass < passes; ++pass) a[0] = (a[0] ^ a[0] >> 7) * 2654435761u + v;
    printf("ran %u\\n", v);
}
kernel void poke(global uint* a, long index) { a[index] = 1; }
kernel void crash(global uint* a) { __builtin_trap(); }
kernel void spin(volatile global uint* a) { while (a[0] == 0) {} }
"""


def launch(name: str, kernel: str, arguments: list[object], buffer: Json, **keys: object) -> Json:
    return {"name": name, "source": "k.cl", "kernel": kernel, "global": 1, "args": ["a", *arguments],
            "buffers": {"a": buffer}, **keys}  # fmt: skip


def churn(name: str, v: object, start: str = "", passes: float = 4e6, **keys: object) -> Json:
    """Takes some milliseconds, prints `v`, and saves and reports its result. `start` is a job to take a buffer from."""
    buffer = {"from": start + ".a"} if start else {"type": "uint", "values": [1]}
    return launch(name, "churn", [v, passes], {**buffer, "report": True, "save": name + ".npy"}, **keys)


def sweep(count: int, passes: float = 4e6) -> Json:
    return churn("job-{v}", "v", passes=passes, sweep={"v": {"to": count}})


@dataclass
class Run:
    status: int
    out: str
    err: str
    report: Json

    def by_name(self, key: str) -> Json:
        return {job["name"]: job[key] for job in self.report["jobs"]}

    def all_but(self, usual: str) -> Json:
        return {name: status for name, status in self.by_name("status").items() if status != usual}


class Ranks(unittest.TestCase):
    maxDiff = None
    launcher = MPIRUN

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.write("k.cl", KERNELS)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def write_jobs(self, *jobs: Json, **params: object) -> None:
        self.write("jobs.json", json.dumps({"params": params, "jobs": jobs}))

    def cluster_command(self, *options: str, program: str = "pdlb-cluster") -> list[str]:
        return [str(PROGRAMS / program), "jobs.json", "--report", "report.json", *options]

    def start(self, ranks: int | list[str], *options: str, **variables: str) -> subprocess.Popen[str]:
        """With no ranks, pdlb-run. A list has, for each rank, an assignment to a variable of its own."""
        if not ranks:
            return self.launch(self.cluster_command(*options, program="pdlb-run"), **variables)
        cluster = self.cluster_command(*options)
        if isinstance(ranks, list):
            words = [word for own in ranks for word in ["-n", "1", "env", own, *cluster, ":"]][:-1]
        else:
            words = ["-n", str(ranks), *cluster]
        return self.launch(self.launcher + words, **variables)

    def launch(self, command: list[str], **variables: str) -> subprocess.Popen[str]:
        (self.folder / "report.json").unlink(missing_ok=True)
        pipes: Json = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | variables, text=True, **pipes)
        self.addCleanup(process.terminate)
        return process

    def finish(self, process: subprocess.Popen[str], status: int | None = 0) -> Run:
        out, err = process.communicate(timeout=120)
        if status is not None:
            self.assertEqual(process.returncode, status, out + err)
        report = self.folder / "report.json"
        return Run(process.returncode, out, err, json.loads(report.read_text()) if report.exists() else {})

    def run_on(self, ranks: int | list[str], *options: str, status: int = 0, **variables: str) -> Run:
        return self.finish(self.start(ranks, *options, **variables), status)

    def journaled(self, out: str = ".") -> list[str]:
        """The names in all the journals' whole lines, sorted."""
        texts = [path.read_text() for path in (self.folder / out).glob("*.journal")]
        return sorted(line.split(" ", 3)[3] for text in texts for line in text.split("\n")[:-1])

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)


def children_of(parent: int) -> list[int]:
    return [
        int(child)
        for task in Path(f"/proc/{parent}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]


def process_of_rank(mpirun: subprocess.Popen[str], rank: int) -> int:
    mark = f"\0OMPI_COMM_WORLD_RANK={rank}\0".encode()
    return next(
        child for child in children_of(mpirun.pid) if mark in b"\0" + Path(f"/proc/{child}/environ").read_bytes()
    )
