"""Runs a pool of OpenCL jobs on the CPU and the GPUs at once.

with pdlb.Pool() as pool:
    job = pdlb.Job(pdlb.Program.from_file("saxpy.cl"))
    job.launch("saxpy", y.size, 2.0, pdlb.in_(x), pdlb.inout(y))
    pool.submit(job).result()
"""

from ._arguments import (
    Argument,
    Buffer,
    Image,
    Local,
    Memory,
    Sampler,
    Scratch,
    Shared,
    image,
    in_,
    inout,
    local,
    out,
    sampler,
    shared,
)
from ._core import INTERFACE as _INTERFACE
from ._futures import Future, JobError, JobResult
from ._job import Job
from ._native import Error, InputError, version
from ._pool import Device, Pool, list_devices
from ._program import Program
from ._report import Report

if _INTERFACE != 2:
    raise ImportError("pdlb's modules and its compiled part are of different releases: install the same for both")

__version__ = version()

__all__ = [
    "Argument",
    "Buffer",
    "Device",
    "Error",
    "Future",
    "Image",
    "InputError",
    "Job",
    "JobError",
    "JobResult",
    "Local",
    "Memory",
    "Pool",
    "Program",
    "Report",
    "Sampler",
    "Scratch",
    "Shared",
    "image",
    "in_",
    "inout",
    "list_devices",
    "local",
    "out",
    "sampler",
    "shared",
]
