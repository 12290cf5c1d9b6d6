"""Keeps a map from running a generator that might refill an array which an earlier job still uses."""

import logging
from typing import Any

from numpy.typing import NDArray

from ._arrays import may_share_elements
from ._job import Job
from ._native import ARG_INOUT

_JOBS_BEFORE_ADVICE = 32

CLASH = (
    "two jobs of a map write the same array, and its generator may have changed that before the first had ended: pass "
    "window=1, or a larger window if the generator leaves its jobs' arrays alone"
)


class ReuseWatch:
    """Decides whether a generator may run ahead of its jobs.

    It never may once a job has an `inout` array within the program's reach, since a refill cannot be told from a
    result. Few generators touch an `out` array. So only the first job with such an array runs alone, to see whether it
    comes again.
    """

    def __init__(self) -> None:
        self._first_written: list[NDArray[Any]] = []
        self._is_at_first = False
        self._is_serial = False
        self._unrelated_jobs = 0  # Those that have run alone, and share no array with the first writing job.

    def note_taken(self, job: Job) -> None:
        reachable = job._draft.reachable_outputs(job._calls)
        if not reachable and not self._first_written:
            return
        used = job._draft.buffers.values()
        is_related = any(may_share_elements(each.array, first) for first in self._first_written for each in used)
        self._is_serial = self._is_serial or is_related or any(each._kind == ARG_INOUT for each in reachable)
        self._is_at_first = False
        if not self._first_written:
            self._first_written = [each.array for each in reachable]
            self._is_at_first = bool(self._first_written)
        elif self._is_serial and not is_related:
            self._unrelated_jobs += 1
            if self._unrelated_jobs == _JOBS_BEFORE_ADVICE:
                logging.getLogger("pdlb").warning(
                    "a map runs one job at a time, since its generator could refill the arrays that they write. If it "
                    "does not, pass a list of jobs, or a window such as window=64"
                )

    def may_run_ahead(self) -> bool:
        return not self._is_serial and not self._is_at_first
