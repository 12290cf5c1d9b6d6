"""Submitted jobs, and the thread that completes their futures."""

import concurrent.futures
import itertools
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from . import _native as native
from ._arguments import written_owners
from ._core import Draft, FutureBase, Handle, Queue
from ._native import Error, Owned, decode
from ._types import DTYPES

T = TypeVar("T")
Status = Literal["done", "failed", "timeout", "skipped", "cancelled"]
_STATUSES: dict[int, Status] = {0: "done", 1: "failed", 2: "timeout", 3: "skipped", 4: "cancelled"}

_log = logging.getLogger("pdlb")

_THREAD_NAME = "pdlb"
FORK_ADVICE = 'OpenCL does not survive a fork: use threads, or the "spawn" start method of multiprocessing'


class Raised(list[BaseException]):
    """What one job's host code has raised. It is a part of the job's loan, and tells the job from others."""


class _HostCode(threading.local):
    raised: Raised | None = None  # Of the job whose host code the thread runs, if any.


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


def _read_result(handle: Handle, outputs: list[NDArray[Any]]) -> JobResult:
    name, status, error, device, stolen, start_s, end_s, predicted_s, arrays = handle.read_result()
    values = {key: np.frombuffer(data, DTYPES[number]).reshape(shape).copy() for key, number, shape, data in arrays}
    made = JobResult(name, _STATUSES.get(status, "failed"), error, device, stolen, start_s, end_s, predicted_s, values)
    vars(made)["_outputs"] = outputs  # It is no field, so results still compare and print by how their jobs ran.
    return made


class _UnseenFailure:
    """While this is in `unseen`, the library skips new jobs that read what a job has failed to write.

    That ends when the program asks how the job ended, or frees the memory, whose addresses other data may then take.
    """

    def __init__(self, handle: Handle, owners: list[object], unseen: set["_UnseenFailure"]) -> None:
        self._handle = handle
        self._unseen = unseen
        self._watched = [weakref.ref(owner, self.note_seen) for owner in owners]
        unseen.add(self)

    def note_seen(self, _: object = None) -> None:
        if self in self._unseen:
            native.handle_wait_for(self._handle, 0)
            self._unseen.discard(self)
        self._watched.clear()


class _OnDemand(Generic[T]):
    """An attribute that is made when it is first read. Threads that race to make it all get the same one."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: object, _: object = None) -> T:
        value: T = self if owner is None else vars(owner).setdefault(self._name, self._make(owner))  # type: ignore[assignment]
        return value


def _make_condition(future: "Future") -> threading.Condition:
    future._has_condition = True
    return threading.Condition()


class Future(FutureBase, concurrent.futures.Future[JobResult]):
    """A submitted job. `result()` raises JobError unless it is done or cancelled. Dropping it does not wait."""

    # What concurrent.futures.Future.__init__ would set. Most futures of a stream end before anything waits for them.
    _condition = cast(threading.Condition, _OnDemand(_make_condition))
    _waiters = cast(list[Any], _OnDemand(lambda _: []))
    _done_callbacks = _OnDemand[list[object]](lambda _: [])
    _result = _exception = None

    _job_result = _OnDemand(lambda future: _read_result(future._handle, future._outputs or []))
    _unasked_error = ""
    _failure: _UnseenFailure | None = None

    def __init__(self, *_: object) -> None:
        raise TypeError("a pdlb.Future comes only from submitting a job to a pool")

    @property
    def name(self) -> str:
        return decode(native.handle_name(self._handle))

    def cancel(self) -> bool:
        """True if the job had not started, and now never will. Jobs that follow it are skipped."""
        return self.cancelled() or (native.handle_cancel(self._handle) == 1 and super().cancel())

    def done(self) -> bool:
        return self._state != "PENDING" and (not self._has_condition or super().done())

    def result(self, timeout: float | None = None) -> JobResult:
        if self._state == "FINISHED" and not self._has_condition:
            return self._job_result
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

    def _note_seen(self) -> None:
        if (self._failure is not None or self._unasked_error) and self.done():
            self._unasked_error = ""
            if self._failure is not None:
                self._failure.note_seen()

    def __del__(self) -> None:
        if self._unasked_error:
            _log.error("nothing asked for the result of a future: %s", self._unasked_error)

    def _end_undone(self, unseen: set[_UnseenFailure]) -> None:
        """Completes the future of a job that has not succeeded."""
        loan = [] if self._draft is None else self._draft.objects
        cause = next((item.pop() for item in loan if isinstance(item, Raised) and item), None)
        if owners := written_owners(loan):
            self._failure = _UnseenFailure(self._handle, owners, unseen)
        else:
            native.handle_wait_for(self._handle, 0)
        del owners
        if self._draft is not None:
            self._draft.end_loan()
        if (result := self._job_result).status == "cancelled":
            super().cancel()
            self.set_running_or_notify_cancel()
        else:
            error = JobError(result)
            error.__cause__ = cause
            self._unasked_error = str(error) if result.status != "skipped" else ""
            self.set_exception(error)

    def _abandon(self) -> None:
        """In a forked child, where the job will never end. Locks and callbacks are the parent's."""
        was_done = self._state != "PENDING"
        self._condition = _make_condition(self)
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

    _only_daemons_remain = False

    def __init__(self) -> None:
        self._queue = Queue(Future)
        # Jobs from before they are submitted until they are watched, since their host code may start at once.
        self.arriving: dict[int, list[Draft]] = {}
        self._unseen: set[_UnseenFailure] = set()
        self._lock = threading.RLock()
        self._idle = threading.Condition(self._lock)
        self._thread: threading.Thread | None = None
        self.serves_exit_handler = False  # Its thread has started too late for the interpreter to wait for it.
        self.uses = 0  # The jobs submitted, and the waits for all of them.

    @classmethod
    def refuses_caller(cls) -> bool:
        """The interpreter's exit waits for all jobs, so a daemon thread must not go on adding to them."""
        return cls._only_daemons_remain and threading.current_thread().daemon and host_code.raised is None

    @classmethod
    def _look_for_exit(cls) -> None:
        if not threading.main_thread().is_alive():
            cls._only_daemons_remain = all(
                each.daemon or each.name == _THREAD_NAME or not each.is_alive() for each in threading.enumerate()
            )

    def try_submit(self, pool: tuple[object, Owned], draft: Draft) -> Future | None:
        """Submits and watches a job, unless that would have to wait."""
        with self._lock:
            if self._thread is None:
                self._start(pool)
            future = self._queue.try_submit(pool[1]._as_parameter_, draft)
            self.uses += future is not None
            return future

    def watch(self, pool: tuple[object, Owned], jobs: Iterable[tuple[int, Draft | None]]) -> list[Future]:
        """Takes each job's handle and draft, and holds `pool` until all have ended."""
        with self._lock:
            if self._thread is None:
                self._start(pool)
            futures = [self._queue.watch(handle, draft) for handle, draft in jobs]
            self.uses += len(futures)
            return futures

    def has_unfinished_jobs(self) -> bool:
        return any(not future.done() for future in self._queue.unfinished.copy())

    def wait(self) -> None:
        """Returns when every future is complete, and its callbacks have run."""
        if self._thread is threading.current_thread():
            raise Error("a future's callback cannot wait for its own pool")
        with self._lock:
            if (own := host_code.raised) is not None and any(item is own for item in self._borrowed()):
                raise Error("a job's host code cannot wait for its own pool")
            self.uses += 1
            self._idle.wait_for(lambda: self._thread is None)
        for failure in self._unseen.copy():
            failure.note_seen()

    def abandon(self) -> None:
        """In a forked child, fails the futures that nothing there would ever complete."""
        self._unseen.clear()
        for future in self._queue.unfinished:
            future._abandon()

    def _borrowed(self) -> list[object]:
        drafts = itertools.chain(
            *self.arriving.copy().values(), (each._draft for each in self._queue.unfinished.copy())
        )
        return [item for draft in drafts if draft is not None for item in draft.objects]

    def _start(self, pool: tuple[object, Owned]) -> None:
        """Before a future is made, so that Ctrl-C leaves none that would be waited for in vain."""
        thread = threading.Thread(target=self._collect, args=([pool],), name=_THREAD_NAME, daemon=False)
        thread.start()
        self._thread = thread
        self.serves_exit_handler = (
            threading.current_thread() is (main := threading.main_thread()) and not main.is_alive()
        )

    def _collect(self, pool: list[tuple[object, Owned]]) -> None:
        while True:
            with self._lock:
                if not self._queue.unfinished:
                    pool.clear()  # Before `wait` returns, so that the pool closes on the thread that shuts it down.
                    self._thread = None
                    self._idle.notify_all()
                    return
            self._look_for_exit()
            if _is_exiting_by_interrupt():
                native.pool_abort(pool[0][1])
            self._queue.complete(0.1, self._complete)

    def _complete(self, future: Future, is_done: bool) -> None:
        try:
            if is_done:
                future.set_result(cast(JobResult, None))
            else:
                future._end_undone(self._unseen)
        except BaseException:  # Such as a callback's SystemExit. The other futures still need this thread.
            _log.exception("a future could not be completed")
