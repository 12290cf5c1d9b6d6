"""Runs a program on PoCL itself, or through pdlb-exec. Each runner starts with empty caches of its own."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

BIN = Path(os.environ["PDLB_BINARY_DIR"]).resolve() / "bin"


@dataclass
class Run:
    status: int | None  # None after a timeout.
    out: str
    err: str
    route: str | None = None  # The slowest that one of its processes took through pdlb.


class OnPocl:
    def __init__(self, timeout_s=600):
        self.timeout_s = timeout_s
        self.scratch = tempfile.TemporaryDirectory(prefix="pdlb-")
        self.folder = Path(self.scratch.name)
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("PDLB_", "POCL_", "OCL_"))}
        vendors = self.folder / "vendors"
        vendors.mkdir()
        (vendors / "pocl.icd").symlink_to("/etc/OpenCL/vendors/pocl.icd")
        self.environment = kept | {"XDG_CACHE_HOME": str(self.folder / "cache"), "OCL_ICD_VENDORS": f"{vendors}/"}
        (self.folder / "cache").mkdir()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.scratch.cleanup()

    def run(self, command, folder=None):
        try:
            ended = subprocess.run(
                command,
                cwd=folder or self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=self.timeout_s,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Run(None, "", f"no end after {self.timeout_s} s")
        return Run(ended.returncode, ended.stdout, ended.stderr)


class ThroughPdlb(OnPocl):
    """It has a service of its own, whose log gives the routes. So it runs one program at a time."""

    def __init__(self, device, timeout_s=600):
        super().__init__(timeout_s)
        self.device = device
        self.environment |= {"PDLB_HOME": str(self.folder / "home"), "PDLB_RUNTIME_DIR": str(self.folder / "run")}
        if device == "gpu":
            self.environment |= {"POCL_DEVICES": "basic pthread", "PDLB_TREAT_AS_GPU": "cpu1"}

    def __enter__(self):
        logging = self.environment | {"PDLB_LOG": "debug"}
        start = [BIN / "pdlb-service", "start", "--idle", str(2 * self.timeout_s)]
        subprocess.run(start, env=logging, stdout=subprocess.DEVNULL, timeout=60, check=True)
        [path] = (self.folder / "run").glob("service-*.log")
        self.log = path.open(errors="replace")
        return self

    def __exit__(self, *_):
        self.log.close()
        subprocess.run([BIN / "pdlb-service", "stop"], env=self.environment, stdout=subprocess.DEVNULL, timeout=60)
        super().__exit__()

    def run(self, command, folder=None):
        run = super().run([BIN / "pdlb-exec", "--device", self.device, *command], folder)
        routes = re.findall(r"takes the (\w+) route", self.log.read())
        run.route = next((route for route in ("direct", "private", "shared") if route in routes), None)
        return run
