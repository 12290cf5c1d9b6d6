"""Builds and runs C programs with pdlb-cc, and with the plain compiler."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PDLB_CC = Path(os.environ["PDLB_BINARY_DIR"]) / "bin" / "pdlb-cc"
PROGRAMS = Path(__file__).resolve().parent / "programs"
# With PDLB_TEST_REAL_GPU set, the second device is the machine's own GPU, and no stand-in.
TWO_DEVICES = (
    {} if "PDLB_TEST_REAL_GPU" in os.environ else {"POCL_DEVICES": "basic pthread", "PDLB_TREAT_AS_GPU": "cpu1"}
)

SCALE = """#include <stdio.h>
#include "check.h"
int main(void) {
    const int n = unknown(100000);
    double* a = filled(n);
    for (int i = 0; i < n; i++) a[i] = a[i] * 3 + i;
    show("a", a, n * sizeof *a);
    return 0;
}
"""


class CompilerTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.addCleanup(self.stop_workers)

    def workers(self):
        """The processes that this test's programs have started, which work in its folder, and may outlive them."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").samefile(self.folder) and b"pdlb-worker" in (process / "cmdline").read_bytes():
                    yield process

    def stop_workers(self):
        while workers := list(self.workers()):
            for process in workers:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(process.name), signal.SIGKILL)
            time.sleep(0.01)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def environment(self, **variables):
        folders = {"PDLB_HOME": str(self.folder / "home"), "PDLB_RUNTIME_DIR": str(self.folder / "run")}
        return {**os.environ, **TWO_DEVICES, **folders, **variables}

    def call(self, *words, status=0, **variables):
        environment = self.environment(**variables)
        done = subprocess.run(
            words, cwd=self.folder, env=environment, capture_output=True, text=True, check=False, timeout=300
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def compile(self, source, *options, more=()):
        """Makes ./plain and ./pooled, and returns what --explain says."""
        self.call("cc", "-c", PROGRAMS / "check.c")
        rest = ["-I", PROGRAMS, source, *more, "check.o", "-lm"]
        self.call("cc", "-O2", "-ffp-contract=off", *rest, "-o", "plain")
        own = ["--explain", "--analysis-seconds=300"]
        return self.call(PDLB_CC, *own, "-ffp-contract=off", *options, *rest, "-o", "pooled").stdout

    def build(self, source, *options, more=()):
        """Likewise, and also returns what ./plain prints."""
        return self.compile(source, *options, more=more), self.call("./plain").stdout

    def run_pooled(self, expected, *arguments, **variables):
        """Checks what ./pooled prints, and returns the nests of its load file."""
        done = self.call("./pooled", *arguments, PDLB_LOAD="load.json", **variables)
        self.assertEqual(done.stdout.splitlines(), expected.splitlines())
        self.assertEqual(done.stderr, "")
        load = self.folder / "load.json"
        nests = json.loads(load.read_text())["nests"] if load.exists() else []
        load.unlink(missing_ok=True)
        return nests
