"""Runs a pool of OpenCL jobs on the CPU and the GPUs at once.

with pdlb.Pool() as pool:
    job = pdlb.Job(pdlb.Program.from_file("saxpy.cl"))
    job.launch("saxpy", y.size, 2.0, pdlb.in_(x), pdlb.inout(y))
    pool.submit(job).result()
"""

from ._arguments import Argument, Buffer, Local, Memory, Scratch, Shared, in_, inout, local, out, shared
from ._futures import Future, JobError, JobResult
from ._job import Job, Program
from ._native import Error, InputError, version
from ._pool import Device, Pool, list_devices

__version__ = version()

__all__ = [
    "Argument",
    "Buffer",
    "Device",
    "Error",
    "Future",
    "InputError",
    "Job",
    "JobError",
    "JobResult",
    "Local",
    "Memory",
    "Pool",
    "Program",
    "Scratch",
    "Shared",
    "in_",
    "inout",
    "list_devices",
    "local",
    "out",
    "shared",
]
