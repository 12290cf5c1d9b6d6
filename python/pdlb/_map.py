"""Runs a stream of jobs, with a bounded number under way."""

import concurrent.futures
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import cast

from ._arguments import Shared
from ._core import address_of
from ._futures import Future, JobError, JobResult
from ._job import Job
from ._native import ARG_IN, Owned, expect
from ._progress import ProgressBar


@dataclass(frozen=True)
class Window:
    """How far submitting may run ahead of the results that have been taken."""

    least_jobs: int
    most_jobs: int
    most_bytes: int

    def has_room(self, jobs: int, size: int) -> bool:
        return jobs < self.most_jobs and (jobs < self.least_jobs or size < self.most_bytes)


def _measure(job: Job, counted: "weakref.WeakSet[Owned]") -> tuple[int, list[int]]:
    """Its bytes, and the addresses of the arrays that it writes. Shared data counts only for its first job."""
    size, outputs = 0, []
    for memory in job._draft.buffers.values():
        size += memory.array.nbytes
        if memory._kind != ARG_IN:
            outputs.append(address_of(memory.array))
    for item in job._draft.objects:
        if isinstance(item, Shared) and item._array is not None and item._data not in counted:
            counted.add(item._data)
            size += item._array.nbytes
    return size, outputs


def _take_result(future: Future, bar: ProgressBar | None, return_failures: bool) -> JobResult:
    while bar is not None and not future.done():
        concurrent.futures.wait([future], bar.period_s)
        bar.refresh()
    try:
        result = future.result()
    except (JobError, concurrent.futures.CancelledError):
        if not return_failures:
            raise
        concurrent.futures.wait([future])  # A job is cancelled before it has ended.
        result = future._job_result
    if bar is not None:
        bar.add(result.status == "done")
    return result


def _end_early(futures: list[Future], waits: bool) -> None:
    """The caller has none of these futures, so it can neither wait for their arrays nor see their failures."""
    started = [future for future in reversed(futures) if not future.cancel()]
    if waits:
        concurrent.futures.wait(started)
    for future in started:
        future.add_done_callback(lambda ended: cast(Future, ended)._note_seen())


def map_jobs(
    submit: Callable[[Job], Future],
    jobs: Iterator[Job],
    window: Window,
    make_bar: Callable[[], ProgressBar | None],
    return_failures: bool,
) -> Generator[JobResult, None, None]:
    pending: deque[tuple[Future, int, list[int]]] = deque()
    pending_bytes = 0
    pending_outputs: set[int] = set()
    held: Job | None = None  # It would overwrite a result that the caller has yet to see.
    counted: weakref.WeakSet[Owned] = weakref.WeakSet()
    has_more = True
    error: Exception | None = None  # Of making a job. The results before it still come first.
    has_failed = False
    bar = make_bar()
    try:
        while has_more or pending:
            while has_more and window.has_room(len(pending), pending_bytes):
                try:
                    if held is None:
                        held = expect(next(jobs), Job, "what is submitted")
                        size, outputs = _measure(held, counted)
                    if not pending_outputs.isdisjoint(outputs):
                        break
                    pending.append((submit(held), size, outputs))
                    pending_bytes += size
                    pending_outputs.update(outputs)
                    held = None
                except Exception as raised:
                    has_more, error = False, None if isinstance(raised, StopIteration) else raised
                if len(pending) >= window.least_jobs and pending[0][0].done():
                    break
            if pending:
                result = _take_result(pending[0][0], bar, return_failures)
                pending_bytes -= pending[0][1]
                pending_outputs.difference_update(pending.popleft()[2])
                yield result
                del result
        if error is not None:
            raise error
    except Exception:  # Not when it is dropped, which may happen in any finalizer, or on the way out after Ctrl-C.
        has_failed = True
        raise
    finally:
        if bar is not None:
            bar.close()
        _end_early([future for future, *_ in pending], waits=has_failed)
