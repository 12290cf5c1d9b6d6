"""Runs a stream of jobs, with a bounded number under way."""

import concurrent.futures
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from numpy.typing import NDArray

from ._arguments import Shared
from ._core import address_of
from ._futures import Collector, Future, JobError, JobResult
from ._input_check import InputCheck, Samples
from ._job import Job
from ._native import ARG_IN, InputError, Owned, expect
from ._progress import ProgressBar
from ._reuse import CLASH, ReuseWatch


@dataclass(frozen=True)
class Window:
    """How far submitting may run ahead of the results that have been taken."""

    least_jobs: int
    most_jobs: int
    most_bytes: int
    ample_jobs: int  # They keep all lanes busy. More large ones would only need more new memory, which is slow.

    def has_room(self, jobs: int, size: int) -> bool:
        most_bytes = self.most_bytes if jobs < self.ample_jobs else self.most_bytes // 4
        return jobs < self.most_jobs and (jobs < self.least_jobs or size < most_bytes)


class _Taken(NamedTuple):
    """What a map knows of a job that it has taken from its iterable."""

    size: int
    outputs: list[int]  # The addresses of the arrays that it writes.
    samples: Samples


def _measure(job: Job, counted: "weakref.WeakSet[Owned]", check: InputCheck) -> _Taken:
    """Shared data counts only for its first job."""
    inputs: list[NDArray[Any]] = []
    outputs: list[NDArray[Any]] = []
    for memory in job._draft.buffers.values():
        (inputs if memory._kind == ARG_IN else outputs).append(memory.array)
    for item in job._draft.objects:
        if isinstance(item, Shared) and item._array is not None and item._data not in counted:
            counted.add(item._data)
            inputs.append(item._array)
    size = sum([array.nbytes for array in inputs + outputs])
    return _Taken(size, list(map(address_of, outputs)), check.sample(inputs, outputs, job._raised is not None))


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
    collector: Collector,
    jobs: Iterator[Job],
    window: Window,
    reuse: ReuseWatch | None,
    make_bar: Callable[[], ProgressBar | None],
    return_failures: bool,
) -> Generator[JobResult, None, None]:
    pending: deque[tuple[Future, _Taken]] = deque()
    pending_bytes = 0
    pending_outputs: set[int] = set()
    held: Job | None = None  # It would overwrite a result that the caller has yet to see.
    counted: weakref.WeakSet[Owned] = weakref.WeakSet()
    check = InputCheck(collector, window.most_jobs)
    has_more = True
    error: Exception | None = None  # Of making a job. The results before it still come first.
    doubted: list[int] = []  # The addresses of outputs that the generator may have changed under their jobs.
    has_failed = False
    bar = make_bar()
    try:
        while has_more or pending:
            while has_more and window.has_room(len(pending), pending_bytes):
                try:
                    if held is None:
                        if pending and reuse is not None and not reuse.may_run_ahead():
                            break
                        held = expect(next(jobs), Job, "what is submitted")
                        if reuse is not None:
                            reuse.note_taken(held)
                        taken = _measure(held, counted, check)
                    if not pending_outputs.isdisjoint(taken.outputs):
                        if reuse is not None:
                            doubted = taken.outputs
                            raise InputError(CLASH)
                        break
                    pending.append((submit(held), taken))
                    check.note_submitted()
                    pending_bytes += taken.size
                    pending_outputs.update(taken.outputs)
                    held = None
                except Exception as raised:
                    has_more, error = False, None if isinstance(raised, StopIteration) else raised
                if len(pending) >= window.least_jobs and pending[0][0].done():
                    break
            if pending:
                if doubted and not set(doubted).isdisjoint(pending[0][1].outputs):
                    break
                result = _take_result(pending[0][0], bar, return_failures)
                check.compare(pending[0][1].samples, result.name)
                pending_bytes -= pending[0][1].size
                pending_outputs.difference_update(pending.popleft()[1].outputs)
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
        _end_early([future for future, _ in pending], waits=has_failed)
