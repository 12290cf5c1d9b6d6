"""Keeps a map from running a generator that might refill an array which an earlier job still uses."""

import logging
import sys
from typing import Any

from numpy.typing import NDArray

from ._arguments import Memory
from ._arrays import may_share_elements
from ._job import Job
from ._native import ARG_INOUT, ARG_OUT

_OWN_REFERENCES = 2  # That of the Memory, and getrefcount's argument.
_JOBS_BEFORE_ADVICE = 32

CLASH = (
    "two jobs of a map write the same array, and its generator may have changed that before the first had ended: pass "
    "window=1, or a larger window if the generator leaves its jobs' arrays alone"
)


def _is_out_of_reach(memory: Memory) -> bool:
    """Whether only the job refers to the array, as with pdlb.out(np.empty_like(a))."""
    return memory.array.flags.owndata and sys.getrefcount(memory.array) == _OWN_REFERENCES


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
        self._unrelated_jobs = 0  # That have run alone, and use none of those arrays.

    def note_taken(self, job: Job) -> None:
        reachable = [memory for memory in job._draft.buffers.values() if not _is_out_of_reach(memory)]
        is_related = any(may_share_elements(each.array, first) for each in reachable for first in self._first_written)
        self._is_serial = self._is_serial or is_related or any(each._kind == ARG_INOUT for each in reachable)
        self._is_at_first = False
        if not self._first_written:
            self._first_written = [each.array for each in reachable if each._kind in (ARG_OUT, ARG_INOUT)]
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
