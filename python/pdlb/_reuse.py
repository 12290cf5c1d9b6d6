"""Keeps a map from running a generator that would refill an array which an earlier job still writes."""

import math
import sys
from typing import Any

from numpy.typing import NDArray

from ._arguments import Memory
from ._core import address_of
from ._job import Job
from ._native import ARG_IN

_OWN_REFERENCES = 2  # That of the Memory, and getrefcount's argument.


def _is_out_of_reach(memory: Memory) -> bool:
    """Whether only the job refers to the array, as with pdlb.out(np.empty_like(a))."""
    return memory.array.flags.owndata and sys.getrefcount(memory.array) == _OWN_REFERENCES


class ReuseWatch:
    """A generator that takes turns with some arrays comes back to the first one first.

    So the first job that writes an array within the program's reach is the last to be taken until its result is given.
    If that array comes again, the number of jobs in between limits the map from then on.
    """

    def __init__(self) -> None:
        self._watched: dict[int, NDArray[Any]] = {}  # By address. To hold them keeps other arrays from those addresses.
        self._jobs_since = 0
        self._jobs_in_a_round = math.inf

    def note_taken(self, job: Job) -> None:
        written = [memory for memory in job._draft.buffers.values() if memory._kind != ARG_IN]
        if not self._watched:
            self._watched = {address_of(each.array): each.array for each in written if not _is_out_of_reach(each)}
            return
        self._jobs_since += 1
        if any(address_of(each.array) in self._watched for each in written):
            self._jobs_in_a_round = min(self._jobs_in_a_round, self._jobs_since)

    def allows_next(self, pending_jobs: int) -> bool:
        is_first = self._watched and self._jobs_since == 0
        return pending_jobs < (1 if is_first else self._jobs_in_a_round)
