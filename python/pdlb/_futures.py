"""Submitted jobs, and the thread that completes their futures."""

import concurrent.futures
import contextlib
import ctypes
import itertools
import logging
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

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


class JobError(Error):
    """A job failed, passed its timeout or was skipped. The pool goes on."""

    def __init__(self, result: JobResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"job '{self.result.name}' {self.result.status}: {self.result.error}"


@dataclass
class Loan:
    """What a job needs kept alive until it has ended, and what its host code raised."""

    objects: list[object] = field(default_factory=list)
    raised: list[BaseException] = field(default_factory=list)


def _copy_array(array: native.Array) -> NDArray[Any]:
    values = np.empty(array.shape[: array.dimensions], DTYPES[array.type])
    ctypes.memmove(values.ctypes.data, array.data, array.bytes)
    return values


def _wait_for_result(handle: Owned) -> JobResult:
    pointer = ctypes.POINTER(native.Result)()
    native.handle_peek(handle, ctypes.byref(pointer))
    result = pointer.contents
    arrays = [array.contents for array in result.values[: result.value_count]]
    return JobResult(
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

    def __init__(self, handle: Owned) -> None:
        if not isinstance(handle, Owned):
            raise TypeError("a pdlb.Future comes only from submitting a job to a pool")
        super().__init__()
        self._handle = handle
        self._failure: _UnseenFailure | None = None

    @property
    def name(self) -> str:
        return decode(native.handle_name(self._handle))

    def cancel(self) -> bool:
        """True if the job had not started, and now never will. Jobs that follow it are skipped."""
        return self.cancelled() or (native.handle_cancel(self._handle) == 1 and super().cancel())

    def result(self, timeout: float | None = None) -> JobResult:
        try:
            return super().result(timeout)
        finally:
            self._note_seen()
            del self  # The error's traceback would hold the future that holds the error.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(timeout)
        finally:
            self._note_seen()

    def _note_seen(self) -> None:
        if (self._failure is not None or self._unasked_error) and self.done():
            self._unasked_error = ""
            if self._failure is not None:
                self._failure.note_seen()

    def __del__(self) -> None:
        if self._unasked_error:
            _log.error("nothing asked for the result of a future: %s", self._unasked_error)

    def _complete(self, loan: Loan, unseen: set[_UnseenFailure]) -> None:
        result = _wait_for_result(self._handle)
        if result.status != "done":
            if owners := written_owners(loan.objects):
                self._failure = _UnseenFailure(self._handle, owners, unseen)
            else:
                native.handle_wait_for(self._handle, 0)
            del owners
        loan.objects.clear()
        if result.status == "done":
            self.set_result(result)
        elif result.status == "cancelled":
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

    def __init__(self) -> None:
        self._queue = Owned.create(native.queue_create, native.queue_destroy)
        self._tags = itertools.count()
        self._unfinished: dict[int, tuple[Future, Loan]] = {}
        self._arriving: dict[int, list[Loan]] = {}
        self._unseen: set[_UnseenFailure] = set()
        self._lock = threading.Condition()
        self._thread: threading.Thread | None = None

    @contextlib.contextmanager
    def expecting(self, loans: list[Loan]) -> Iterator[None]:
        """Held from before jobs are submitted until they are watched, since their host code may start at once."""
        try:
            self._arriving[id(loans)] = loans
            yield
        finally:
            self._arriving.pop(id(loans), None)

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
                *self._arriving.copy().values(), (loan for _, loan in self._unfinished.copy().values())
            )
            if (own := host_code.raised) is not None and any(own is loan.raised for loan in loans):
                raise Error("a job's host code cannot wait for its own pool")
            self._lock.wait_for(lambda: self._thread is None)
        for failure in self._unseen.copy():
            failure.note_seen()

    def abandon(self) -> None:
        """In a forked child, fails the futures that nothing there would ever complete."""
        self._unseen.clear()
        for future, _ in self._unfinished.values():
            future._abandon()

    def _collect(self, pool: list[tuple[object, Owned]]) -> None:
        while True:
            with self._lock:
                if not self._unfinished:
                    pool.clear()  # Before `wait` returns, so that the pool closes on the thread that shuts it down.
                    self._thread = None
                    self._lock.notify_all()
                    return
            if _is_exiting_by_interrupt():
                native.pool_abort(pool[0][1])
            self._complete_next()

    def _complete_next(self) -> None:
        tag = ctypes.c_uint64()
        if native.queue_take(self._queue, 0.1, ctypes.byref(tag)):
            with self._lock:
                job = self._unfinished.get(tag.value)
            try:
                if job is not None:
                    job[0]._complete(job[1], self._unseen)
            except BaseException:  # Such as a callback's SystemExit. The other futures still need this thread.
                _log.exception("a future could not be completed")
            self._unfinished.pop(tag.value, None)
