"""pdlb as a new user has it: installed, moved elsewhere, and with no variable that leads back to the checkout."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ["PDLB_BINARY_DIR"])


def setting(name):
    """An entry of the build's CMake cache."""
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="pdlb-test-", ignore_cleanup_errors=True)
        cls.addClassCleanup(folder.cleanup)
        cls.home = Path(folder.name)
        cls.prefix = cls.home / "moved"
        cls.libraries = cls.prefix / setting("CMAKE_INSTALL_LIBDIR")
        cls.packages = cls.prefix / setting("PDLB_INSTALL_PYTHONDIR")
        install = [setting("CMAKE_COMMAND"), "--install", BUILD, "--prefix", cls.home / "first"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        (cls.home / "first").rename(cls.prefix)

    def shell(self, script, folder=None, **variables):
        """Runs a script, which must succeed and find pdlb-features, and returns what it prints."""
        tools = [Path(sys.executable).parent, Path(setting("CMAKE_COMMAND")).parent, "/usr/bin", "/bin"]
        environment = {
            **{name: value for name, value in os.environ.items() if name.startswith(("POCL_", "OCL_"))},
            "HOME": self.home,
            "PATH": ":".join(map(str, tools)),
            "PREFIX": self.prefix,
            "SOURCE": SOURCE,
            **variables,
        }
        command = ["bash", "-euo", "pipefail", "-c", script]
        ended = subprocess.run(command, cwd=folder or self.home, env=environment, capture_output=True, text=True)
        self.assertEqual(ended.returncode, 0, f"{script}\n{ended.stdout}{ended.stderr}")
        self.assertNotIn("coarser", ended.stderr)
        return ended.stdout
