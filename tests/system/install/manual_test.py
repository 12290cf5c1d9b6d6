"""Runs the snippets of the manual, in order, in one folder for each page, against an installed pdlb.

The line before a fenced block says what to do with it:

    <!-- file: NAME -->   save it
    <!-- run -->          run it with bash; it must succeed
    <!-- run: TEXT -->    and print TEXT
    <!-- excerpt -->      nothing. Code and job files must have one of these lines; other blocks need none.

In the folder, `examples` is a copy of the examples, and `build/bin` has the commands.
"""

import importlib.util
import os
import re
import shutil
import unittest

import numpy as np

from installed import BUILD, SOURCE, Installed

BLOCK = re.compile(r"^(?:<!-- (file|run|excerpt)(?:: ([^\n]*))? -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Manual(Installed):
    def run_page(self, page, start="."):
        folder = self.home / page
        shutil.copytree(self.prefix / "share/doc/pdlb/examples", folder / "examples")
        (folder / "build").symlink_to(self.prefix)
        variables = {
            "CMAKE_PREFIX_PATH": self.prefix,
            "LD_LIBRARY_PATH": self.libraries,
            "PKG_CONFIG_PATH": self.libraries / "pkgconfig",
            "PYTHONPATH": self.packages,
        }
        runs = 0
        for action, detail, language, text in BLOCK.findall((SOURCE / page).read_text()):
            if action == "file":
                (folder / detail).write_text(text)
            elif action == "run":
                self.assertIn(detail, self.shell("PATH=$PREFIX/bin:$PATH\n" + text, folder / start, **variables))
                runs += 1
            elif not action and language in ("c", "cpp", "json", "opencl", "python"):
                self.fail(f"{page} has a snippet that is not marked:\n{text}")
        self.assertGreater(runs, 0)

    def test_guide(self):
        self.run_page("docs/guide.md")

    @unittest.skipUnless((BUILD / "bin/pdlb-cc").exists(), "it needs isl")
    def test_compiler(self):
        self.run_page("docs/compiler.md")

    @unittest.skipUnless(
        importlib.util.find_spec("matplotlib") or os.environ.get("PDLB_TEST_NEEDS_CLIENTS"), "it needs Matplotlib"
    )
    def test_detector(self):
        import h5py

        folder = self.home / "examples/detector/README.md/examples/detector"
        self.run_page("examples/detector/README.md", start="examples/detector")
        with h5py.File(folder / "scan.h5") as scan:
            dark, flat, frame = scan["entry/dark"][:].mean(0), scan["entry/flat"][:].mean(0), scan["entry/data"][41]
        y, x = np.indices(frame.shape)
        live = flat > dark
        ring = np.hypot(x - 160, y - 128).astype(int)[live]
        expected = np.bincount(ring, (frame - dark)[live] / (flat - dark)[live]) / np.bincount(ring)
        for profile in (
            np.load(folder / "out/profiles/41.npy"),
            np.load(folder / "profiles.npy")[41],
        ):
            np.testing.assert_allclose(profile, expected[:128], rtol=1e-4)

    def test_newton(self):
        self.run_page("examples/newton/README.md")


if __name__ == "__main__":
    unittest.main()
