"""A test module that imports `setUpModule` gets a home of its own, and two PoCL devices, one standing in for a GPU."""

import os
import tempfile
import unittest


def setUpModule():
    home = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(home.cleanup)
    os.environ["PDLB_HOME"] = home.name
    os.environ.setdefault("POCL_DEVICES", "basic pthread")
    os.environ.setdefault("PDLB_TREAT_AS_GPU", "cpu1")
