"""A base for tests that run a kernel on every device."""

import unittest

import pdlb


class OnEachDevice(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.pool = pdlb.Pool()
        cls.addClassCleanup(cls.pool.shutdown)
        cls.devices = [device.id for device in cls.pool.devices]

    def launch(self, source, size, *arguments, device, kernel="k", **options):
        program = source if isinstance(source, pdlb.Program) else pdlb.Program.from_source(source)
        return self.pool.submit(pdlb.Job(program, device=device).launch(kernel, size, *arguments, **options)).result()
