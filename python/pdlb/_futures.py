"""Submitted jobs, and the thread that completes their futures."""

import concurrent.futures
import ctypes
import functools
import itertools
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from . import _native as native
from ._arguments import written_owners
from ._native import Error, Owned, decode
from ._types import DTYPES

Status = Literal["done", "failed", "timeout", "skipped", "cancelled"]
_STATUSES: dict[int, Status] = {0: "done", 1: "failed", 2: "timeout", 3: "skipped", 4: "cancelled"}

_log = logging.getLogger("pdlb")

FORK_ADVICE = 'OpenCL does not survive a fork: use threads, or the "spawn" start method of multiprocessing'


class _HostCode(threading.local):
    """What the thread's host code has raised, if it runs any. The list also tells its job from others."""

    raised: list[BaseException] | None = None


host_code = _HostCode()


@dataclass(frozen=True)
class JobResult:
    """How a job ended. Times are from when the pool was made."""

    name: str
    status: Status
    error: str
    device: str
    stolen: bool
    start_s: float
    end_s: float
    predicted_s: dict[str, float]
    values: dict[str, NDArray[Any]]

    @property
    def outputs(self) -> list[NDArray[Any]]:
        """The arrays that the job took as `out` or `inout`, in the order first passed. Empty unless it is done."""
        return list(vars(self).get("_outputs", ()))


class JobError(Error):
    """A job failed, passed its timeout or was skipped. The pool goes on."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"job '{self.result.name}' {self.result.status}: {self.result.error}"


class Loan:
    """What a job needs kept alive until it has ended, and what its host code raised."""

    __slots__ = ("memory", "objects", "raised")

    def __init__(self) -> None:
        self.objects: list[object] = []
        self.raised: list[BaseException] = []
        self.memory: dict[Hashable, tuple[NDArray[Any], bool]] = {}  # Each buffer's array, and whether it is written.

    def note_memory(self, place: Hashable, array: NDArray[Any], is_written: bool) -> None:
        known = self.memory.get(place)
        if known is None or (is_written and not known[1]):
            self.memory[place] = array, is_written


def _copy_array(array: native.Array) -> NDArray[Any]:
    values = np.empty(array.shape[: array.dimensions], DTYPES[array.type])
    ctypes.memmove(values.ctypes.data, array.data, array.bytes)
    return values


def _read_result(address: int, outputs: list[NDArray[Any]]) -> JobResult:
    result = native.Result.from_address(address)
    arrays = [array.contents for array in result.values[: result.value_count]]
    made = JobResult(
        name=decode(result.name),
        status=_STATUSES.get(result.status, "failed"),
        error=decode(result.error),
        device=decode(result.device),
        stolen=bool(result.stolen),
        start_s=result.start_s,
        end_s=result.end_s,
        predicted_s={decode(result.predicted_devices[i]): result.predicted_s[i] for i in range(result.predicted_count)},
        values={decode(array.name): _copy_array(array) for array in arrays},
    )
    vars(made)["_outputs"] = outputs  # It is no field, so results still compare and print by how their jobs ran.
    return made


class _UnseenFailure:
    """While this is in `unseen`, the library skips new jobs that read what a job has failed to write.

    That ends when the program asks how the job ended, or frees the memory, whose addresses other data may then take.
    """

    def __init__(self, handle: Owned, owners: list[object], unseen: set["_UnseenFailure"]) -> None:
        self._handle = handle
        self._unseen = unseen
        self._watched = [weakref.ref(owner, self.note_seen) for owner in owners]
        unseen.add(self)

    def note_seen(self, _: object = None) -> None:
        if self in self._unseen:
            native.handle_wait_for(self._handle, 0)
            self._unseen.discard(self)
        self._watched.clear()


class Future(concurrent.futures.Future[JobResult]):
    """A submitted job. `result()` raises JobError unless it is done or cancelled. Dropping it does not wait."""

    _unasked_error = ""
    _failure: _UnseenFailure | None = None
    _ended: tuple[int, list[NDArray[Any]]]  # The address of its pdlb_result, and its outputs.

    def __init__(self, handle: Owned) -> None:
        if not isinstance(handle, Owned):
            raise TypeError("a pdlb.Future comes only from submitting a job to a pool")
        super().__init__()
        self._handle = handle

    @property
    def name(self) -> str:
        return decode(native.handle_name(self._handle))

    def cancel(self) -> bool:
        """True if the job had not started, and now never will. Jobs that follow it are skipped."""
        return self.cancelled() or (native.handle_cancel(self._handle) == 1 and super().cancel())

    def result(self, timeout: float | None = None) -> JobResult:
        try:
            super().result(timeout)
            return self._job_result
        finally:
            self._note_seen()
            del self  # The error's traceback would hold the future that holds the error.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(timeout)
        finally:
            self._note_seen()

    @functools.cached_property
    def _job_result(self) -> JobResult:
        """Made only when it is asked for, since the collector's thread takes its time from the one that submits."""
        return _read_result(*self._ended)

    def _note_seen(self) -> None:
        if (self._failure is not None or self._unasked_error) and self.done():
            self._unasked_error = ""
            if self._failure is not None:
                self._failure.note_seen()

    def __del__(self) -> None:
        if self._unasked_error:
            _log.error("nothing asked for the result of a future: %s", self._unasked_error)

    def _complete(self, loan: Loan, unseen: set[_UnseenFailure], peek: Callable[..., int]) -> None:
        pointer = ctypes.c_void_p()
        is_done = peek(self._handle, ctypes.byref(pointer)) == 0
        self._ended = pointer.value or 0, [array for array, written in loan.memory.values() if written and is_done]
        if not is_done:
            if owners := written_owners(loan.objects):
                self._failure = _UnseenFailure(self._handle, owners, unseen)
            else:
                native.handle_wait_for(self._handle, 0)
            del owners
        loan.objects.clear()
        loan.memory.clear()
        if is_done:
            self.set_result(cast(JobResult, None))
        elif (result := self._job_result).status == "cancelled":
            super().cancel()
            self.set_running_or_notify_cancel()
        else:
            error = JobError(result)
            error.__cause__ = loan.raised.pop() if loan.raised else None
            self._unasked_error = str(error) if result.status != "skipped" else ""
            self.set_exception(error)

    def _abandon(self) -> None:
        """In a forked child, where the job will never end. Locks and callbacks are the parent's."""
        was_done = self._state != "PENDING"
        self._condition = threading.Condition()
        if not was_done:
            concurrent.futures.Future.__init__(self)
            self.set_exception(Error(FORK_ADVICE))


def _is_exiting_by_interrupt() -> bool:
    """Whether Ctrl-C has ended the main program, so that the interpreter only waits for the other threads."""
    is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1")
    return is_interrupted and not threading.main_thread().is_alive()


class Collector:
    """Completes one pool's futures, so that no device waits for the interpreter lock.

    Its thread lives only while jobs are unfinished. For that long it keeps the pool open and the interpreter running.
    """

    def __init__(self, is_isolated: bool) -> None:
        # No thread of an isolated pool needs the interpreter lock in order to end a job.
        self._peek = native.handle_peek_ended if is_isolated else native.handle_peek
        self._queue = Owned.create(native.queue_create, native.queue_destroy)
        self._tags = itertools.count()
        self._unfinished: dict[int, tuple[Future, Loan]] = {}
        # Jobs from before they are submitted until they are watched, since their host code may start at once.
        self.arriving: dict[int, list[Loan]] = {}
        self._unseen: set[_UnseenFailure] = set()
        self._lock = threading.RLock()
        self._idle = threading.Condition(self._lock)
        self._thread: threading.Thread | None = None

    def watch(self, pool: tuple[object, Owned], jobs: Iterable[tuple[int, Loan]]) -> list[Future]:
        """Takes each job's handle and loan, and holds `pool` until all have ended."""
        futures = []
        with self._lock:
            if self._thread is None:
                thread = threading.Thread(target=self._collect, args=([pool],), name="pdlb", daemon=False)
                thread.start()
                self._thread = thread
            # In this order, Ctrl-C at any point leaves no future that would be waited for in vain.
            for handle, loan in jobs:
                future = Future(Owned(handle, native.handle_detach))
                tag = next(self._tags)
                native.queue_watch(self._queue, handle, tag)
                self._unfinished[tag] = future, loan
                futures.append(future)
        return futures

    def wait(self) -> None:
        """Returns when every future is complete, and its callbacks have run."""
        if self._thread is threading.current_thread():
            raise Error("a future's callback cannot wait for its own pool")
        with self._lock:
            loans = itertools.chain(
                *self.arriving.copy().values(), (loan for _, loan in self._unfinished.copy().values())
            )
            if (own := host_code.raised) is not None and any(own is loan.raised for loan in loans):
                raise Error("a job's host code cannot wait for its own pool")
            self._idle.wait_for(lambda: self._thread is None)
        for failure in self._unseen.copy():
            failure.note_seen()

    def abandon(self) -> None:
        """In a forked child, fails the futures that nothing there would ever complete."""
        self._unseen.clear()
        for future, _ in self._unfinished.values():
            future._abandon()

    def _collect(self, pool: list[tuple[object, Owned]]) -> None:
        tag = ctypes.c_uint64()
        place = ctypes.byref(tag)
        while True:
            with self._lock:
                if not self._unfinished:
                    pool.clear()  # Before `wait` returns, so that the pool closes on the thread that shuts it down.
                    self._thread = None
                    self._idle.notify_all()
                    return
            if _is_exiting_by_interrupt():
                native.pool_abort(pool[0][1])
            # Jobs that have ended meanwhile are taken without giving up the interpreter lock.
            has_one = native.queue_take(self._queue, 0.1, place)
            while has_one:
                self._complete(tag.value)
                has_one = native.queue_take_ready(self._queue, 0, place)

    def _complete(self, tag: int) -> None:
        with self._lock:
            job = self._unfinished.get(tag)
        try:
            if job is not None:
                job[0]._complete(job[1], self._unseen, self._peek)
        except BaseException:  # Such as a callback's SystemExit. The other futures still need this thread.
            _log.exception("a future could not be completed")
        self._unfinished.pop(tag, None)
