"""A folder in which pdlb-run and the library run as programs, on whichever driver the environment names."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

BUILD = Path(os.environ["PDLB_BINARY_DIR"])
IS_POCL = os.environ.get("PDLB_TEST_DRIVER", "pocl") == "pocl"
ONE_DEVICE = {"POCL_DEVICES": "pthread", "PDLB_TREAT_AS_GPU": ""}
# A driver with one device gives that a GPU's data path.
WITH_GPU = {"POCL_DEVICES": "basic pthread", "PDLB_TREAT_AS_GPU": "cpu1" if IS_POCL else "cpu0"}

KERNELS = """
kernel void add(global int* a, int v) { a[get_global_id(0)] += v; }
kernel void wait_for_flag(volatile global int* a, int waits) {
    while (waits && a[0] == 0) {}
    a[1] = 7;
}
"""
ADD = {"source": "k.cl", "kernel": "add", "global": 2, "args": ["a", 5]}
ADD["buffers"] = {"a": {"type": "int", "values": [1, 2], "expect": {"values": [6, 7]}}}


class Host(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.write("k.cl", KERNELS)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def environment(self, changes):
        """A value of None removes its variable."""
        variables = {**os.environ, "PDLB_HOME": self.folder / "home", **ONE_DEVICE, **changes}
        return {name: str(value) for name, value in variables.items() if value is not None}

    def call(self, command, **variables):
        options = {"cwd": self.folder, "env": self.environment(variables), "timeout": 240}
        ended = subprocess.run(command, capture_output=True, text=True, **options)
        self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
        return ended

    def python(self, code, **variables):
        prelude = "import os, signal, time, numpy as np, pdlb\n"
        return self.call([sys.executable, "-c", prelude + textwrap.dedent(code)], **variables).stdout.strip()

    def run_jobs(self, jobs, *options, **variables):
        """Returns the report, and what was printed on stderr. Every job must be done."""
        self.write("jobs.json", json.dumps(jobs))
        ended = self.call([BUILD / "bin/pdlb-run", "jobs.json", "--report", "report.json", *options], **variables)
        return json.loads((self.folder / "report.json").read_text()), ended.stderr
