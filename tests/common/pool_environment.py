"""A test module that imports `setUpModule` gets a home of its own, and two PoCL devices, one standing in for a GPU.

With PDLB_TEST_REAL_GPU set, it gets the machine's own devices.
"""

import os
import tempfile
import unittest


def setUpModule():
    home = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(home.cleanup)
    os.environ["PDLB_HOME"] = home.name
    if "PDLB_TEST_REAL_GPU" not in os.environ:
        os.environ.setdefault("POCL_DEVICES", "basic pthread")
        os.environ.setdefault("PDLB_TREAT_AS_GPU", "cpu1")
