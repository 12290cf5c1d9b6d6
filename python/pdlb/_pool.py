"""Devices and pools."""

import atexit
import contextlib
import ctypes
import logging
import math
import operator
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native as native
from ._arguments import Shape, Shared, count_elements, extents, in_
from ._arguments import out as written
from ._core import Draft
from ._futures import FORK_ADVICE, Collector, Future, JobResult
from ._job import Job
from ._map import Window, map_jobs
from ._native import Error, InputError, Owned, StrPath, decode, encode, expect
from ._progress import ProgressBar
from ._report import Report
from ._reuse import ReuseWatch

_MAP_JOBS = 256
_MAP_BYTES = 512 << 20
_AMPLE_JOBS_FOR_A_DEVICE = 20
_MAIN_THREAD = threading.main_thread().ident

_open_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_has_opencl = False
_is_forked_child = False  # Of a process that has OpenCL.


def _claim_opencl() -> None:
    """A forked child has the drivers' state and none of their threads, so it would hang."""
    global _has_opencl
    if _is_forked_child:
        raise Error(FORK_ADVICE)
    _has_opencl = True


class _Starting:
    """Surrounds a call that gives work to the library's threads, which would abort an interpreter that is exiting."""

    under_way: ClassVar[dict["_Starting", int]] = {}  # With their threads.
    is_exiting = False

    def __enter__(self) -> None:
        self.under_way[self] = threading.get_ident()
        if (
            self.is_exiting and threading.current_thread() is not threading.main_thread()
        ) or Collector.refuses_caller():
            del self.under_way[self]
            raise Error("the interpreter is exiting, so this thread can start no jobs")

    def __exit__(self, *_: object) -> None:
        self.under_way.pop(self, None)


@atexit.register
def _shut_down_pools() -> None:
    """Waits for the jobs of earlier exit handlers, and aborts those that Ctrl-C or a daemon thread has left."""
    if _is_forked_child:
        return
    with contextlib.suppress(KeyboardInterrupt):
        for pool in list(_open_pools):
            if pool._collector.serves_exit_handler:
                pool.wait_all()
    _Starting.is_exiting = True
    # Ctrl-C may have left an entry of this thread's.
    while set(_Starting.under_way.copy().values()) - {threading.get_ident()}:
        for pool in list(_open_pools):
            pool.cancel_all()
        time.sleep(0.001)
    for pool in list(_open_pools):
        pool.abort()
        pool.shutdown()


def _abandon_pools() -> None:
    global _is_forked_child
    _is_forked_child = _has_opencl
    _Starting.under_way.clear()
    for pool in _open_pools:
        pool._collector.abandon()


os.register_at_fork(after_in_child=_abandon_pools)


def _log_warning(_: object, message: bytes) -> None:
    logging.getLogger("pdlb").warning("%s", decode(message))


_on_warning = native.WarningFunction(_log_warning)


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    platform: str
    is_gpu: bool
    compute_units: int
    memory_bytes: int


def _devices_of(pool: Owned | None) -> list[Device]:
    owned = Owned.create(native.list_devices, native.device_list_destroy, pool)
    listed = ctypes.cast(owned._as_parameter_ or 0, ctypes.POINTER(native.DeviceList)).contents
    devices = [pointer.contents for pointer in listed.devices[: listed.count]]
    return [
        Device(decode(d.id), decode(d.name), decode(d.platform), bool(d.is_gpu), d.compute_units, d.memory_bytes)
        for d in devices
    ]


def _wait_for_room(pool: Owned) -> None:
    """In short waits, between which Ctrl-C is heard."""
    while not _Starting.is_exiting and not native.pool_wait_for_room(pool, 0.1):
        pass


def list_devices() -> list[Device]:
    """Every usable device of the machine. Raises Error, with advice, if there is none."""
    _claim_opencl()
    return _devices_of(None)


class Pool:
    """Runs jobs on all its devices at once. Every method is safe from any thread.

    Leaving a `with` block waits for all jobs, and so does the interpreter before it exits.
    """

    def __init__(
        self,
        *,
        devices: str | Iterable[str] = (),
        policy: str = "auto",
        memory_bytes: int = 0,
        model: StrPath = "",
        learn: bool = True,
        max_unfinished: int = 0,
        isolated: bool = True,
        tune: bool = True,
    ) -> None:
        """`devices` are ids, "cpu" or "gpu". The defaults are all devices, no memory limit and 65,536 jobs.

        An `isolated` pool runs the devices in a worker process, so a job that crashes or times out fails alone.
        With `tune=False`, kernels run as they are written, with their own work-groups.
        """
        _claim_opencl()
        options = native.PoolOptions(
            devices=native.strings(devices),
            policy=encode(policy),
            memory_bytes=native.size(memory_bytes, "memory_bytes"),
            model=encode(model),
            max_unfinished=native.size(max_unfinished, "max_unfinished"),
            flags=(0 if learn else native.POOL_NO_LEARNING)
            | (native.POOL_ISOLATED if isolated else 0)
            | (0 if tune else native.POOL_NO_TUNING),
            on_warning=_on_warning,
        )
        self._is_isolated = bool(isolated)
        self._memory_bytes = options.memory_bytes
        self._collector = Collector()
        with _Starting():
            self._pool: Owned | None = Owned.create(native.pool_create, native.pool_destroy, ctypes.byref(options))
            self._pool.needs.append(_on_warning)
            _open_pools.add(self)
        self.report = Report(Owned.create(native.report_create, native.report_destroy, self._pool))

    @property
    def devices(self) -> list[Device]:
        return _devices_of(self._native())

    def wait_until_open(self) -> None:
        """Returns once every device is ready to run at full speed. Only timings need this."""
        native.pool_wait_until_open(self._native())

    def submit(self, job: Job) -> Future:
        """Blocks while `max_unfinished` jobs are unfinished.

        Jobs whose arrays overlap, with one of them writing, run in the order of submission.
        """
        # The threads of a pool that is not isolated may need the interpreter lock while they hold the library's.
        if self._is_isolated and not _Starting.is_exiting:
            pool, draft = self._native(), expect(job, Job, "what is submitted")._native()
            if threading.get_ident() == _MAIN_THREAD:  # Only this thread ends the interpreter.
                future = self._collector.try_submit((self, pool), draft)
            else:
                with _Starting():
                    future = self._collector.try_submit((self, pool), draft)
            if future is not None:
                job._calls.clear()
                return future
        return self.submit_many([job])[0]

    def submit_many(self, jobs: Iterable[Job]) -> list[Future]:
        """Submits all or none. They are planned together, before any of them starts."""
        pool = self._native()
        batch = list(jobs)
        _wait_for_room(pool)
        drafts = [expect(job, Job, "what is submitted")._native() for job in batch]
        if len(set(drafts)) < len(drafts):
            raise InputError("a job can be submitted only once")
        pointers = ctypes.c_void_p * len(batch)
        handles = pointers()
        try:
            with _Starting():
                self._collector.arriving[id(drafts)] = drafts
                native.pool_submit_many(pool, pointers(*[job._release() for job in batch]), len(batch), handles)
                return self._watch(pool, zip(handles, drafts, strict=True))
        except BaseException:
            if any(handles):  # After Ctrl-C, jobs may run that have no future.
                pool.needs.append(drafts)
            raise
        finally:
            self._collector.arriving.pop(id(drafts), None)

    def map(
        self,
        jobs: Iterable[Job],
        *,
        progress: bool = False,
        total: int | None = None,
        return_failures: bool = False,
        window: int | None = None,
    ) -> Iterator[JobResult]:
        """Runs the jobs as their results are asked for, and gives those in order.

        It takes at most 256 jobs ahead, with 512 MiB of arrays; or up to `window` jobs, if that is given.
        Without that, a generator whose jobs write arrays that it could refill may be run one job at a time.
        A job that is not done raises its error, unless `return_failures` is set. Ending early cancels the jobs that
        have not started. The progress bar needs `total` to tell the time that is left, unless `jobs` has a length.
        """
        if window is None:
            devices, most_bytes = len(self.devices), min(self._memory_bytes or _MAP_BYTES, _MAP_BYTES)
            limits = Window(devices + 1, _MAP_JOBS, most_bytes, _AMPLE_JOBS_FOR_A_DEVICE * devices)
        elif (count := operator.index(window)) > 0:
            limits = Window(count, count, 0, count)
        else:
            raise InputError(f"window cannot be {window}")
        expected = operator.length_hint(jobs) if total is None else native.size(total, "total")
        make_bar = (lambda: ProgressBar(expected)) if progress else (lambda: None)
        reuse = ReuseWatch() if window is None and not isinstance(jobs, list | tuple) else None
        return map_jobs(self.submit, self._collector, iter(jobs), limits, reuse, make_bar, return_failures)

    def upload(self, array: NDArray[Any], *, device: str | None = None) -> Shared:
        """Copies an array to a kept buffer, which jobs read and update where it lies, and waits for that.

        `device` is "cpu", "gpu" or an id. By default it is a GPU, if one has room.
        """
        memory = in_(array)
        if device is None:
            rooms = [each.memory_bytes // 4 for each in self.devices if each.is_gpu]
            device = "gpu" if array.nbytes <= max(rooms, default=-1) else ""
        job = Job(name="upload", device=device)
        scratch = job.scratch(array.shape, array.dtype if array.dtype.kind == "V" else array.dtype.newbyteorder("="))
        kept = job.keep(scratch)
        self.submit(job.copy(memory, scratch)).result()
        return kept

    def download(self, buffer: Shared, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A kept buffer's contents after the jobs that have been submitted, in `out` or a new array."""
        expect(buffer, Shared, "what is downloaded")
        if isinstance(out, np.ndarray) and out.dtype.names and out.dtype == buffer.dtype:
            out[...] = self.download(buffer).reshape(out.shape)  # Other fields may lie in the gaps of its type.
            return out
        array = np.empty(buffer.shape, buffer.dtype) if out is None else out
        self.submit(Job(name="download").copy(buffer, written(array))).result()
        return array

    def submit_file(
        self, path: StrPath, *, set: Mapping[str, str | int | float] | None = None, out: StrPath = ""
    ) -> list[Future]:
        """Submits all of a job file's jobs or none. `set` and `out` are as in pdlb-run."""
        pool = self._native()
        _wait_for_room(pool)
        options = native.JobFileOptions(set=native.assignments(set), out=encode(out))
        array = ctypes.POINTER(ctypes.c_void_p)()
        count = ctypes.c_size_t()
        with _Starting():
            native.pool_submit_file(pool, encode(path), ctypes.byref(options), ctypes.byref(array), ctypes.byref(count))
            handles = array[: count.value]
            native.free(array)
            return self._watch(pool, [(handle, None) for handle in handles])

    def pinned(self, shape: Shape, dtype: DTypeLike) -> NDArray[Any]:
        """Zeros that skip the staging on the way to and from the first GPU, unless the pool is isolated."""
        count_elements(dtype, shape)  # Refuses what no device could be given.
        sizes = extents(shape, "an extent")
        count, size = math.prod(sizes), np.dtype(dtype).itemsize
        owner = Owned.create(native.pinned_create, native.pinned_destroy, self._native(), count, size)
        memory: Any = (ctypes.c_byte * (count * size)).from_address(native.pinned_data(owner) or 0)
        memory.owner = owner
        return np.frombuffer(memory, dtype, count).reshape(sizes)

    def wait_all(self) -> None:
        """Returns when every future is complete. Not for callbacks or host code."""
        _claim_opencl()
        self._collector.wait()

    def cancel_all(self) -> None:
        """Cancels every job that has not started."""
        _claim_opencl()
        if (pool := self._pool) is not None:
            native.pool_cancel_all(pool)

    def abort(self) -> None:
        """Cancels every job that has not started, and in an isolated pool those that run. The pool stays open."""
        _claim_opencl()
        if (pool := self._pool) is not None:
            native.pool_abort(pool)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Closes the pool once its jobs have ended. Ctrl-C aborts them."""
        try:
            if cancel_futures:
                self.cancel_all()
            if wait:
                self.wait_all()
        except KeyboardInterrupt:
            self.abort()
            raise
        self._pool = None

    def __reduce__(self) -> NoReturn:
        raise TypeError("a pool cannot be copied or pickled: make one in each process, and send it the jobs")

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is None or not _is_forked_child:  # A forked child may be leaving by sys.exit.
            if isinstance(error, KeyboardInterrupt):
                self.abort()
            self.shutdown()

    def _watch(self, pool: Owned, jobs: Iterable[tuple[int, Draft | None]]) -> list[Future]:
        futures = self._collector.watch((self, pool), jobs)
        if _Starting.is_exiting and threading.current_thread() is threading.main_thread():
            self._collector.wait()  # This is an exit handler that runs after ours, so nothing else would wait.
        return futures

    def _native(self) -> Owned:
        _claim_opencl()
        if (pool := self._pool) is None:
            raise InputError("this pool has been shut down: make a new one")
        return pool
