"""Notices that a program has changed the input of a job which a map took ahead."""

import zlib
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import address_of, root_of
from ._futures import Collector
from ._native import InputError

_SAMPLED_ELEMENTS = 256
_WHOLE_BYTES = 16 << 10  # To copy this much takes no longer than to sample it.

# A sample misses a change to a few elements. So of the jobs in a row that read one array, these check all of it.
_WHOLLY_CHECKED_USES = range(2, 5)
_MOST_CHECKED_BYTES = 64 << 20

Samples = list[tuple[NDArray[Any], bool, bytes]]  # The flag says that it is a checksum of the whole array.


def _sample_of(array: NDArray[Any], is_whole: bool) -> bytes:
    plain = np.asarray(array)
    if is_whole:
        return zlib.crc32(plain.reshape(-1).view(np.uint8).data).to_bytes(4, "little")
    if plain.dtype.names:
        plain = plain.view(f"V{plain.itemsize}")  # A copy of records would leave their padding unset.
    if plain.nbytes > _WHOLE_BYTES:
        step = plain.size // _SAMPLED_ELEMENTS | 1  # An odd step meets many columns.
        plain = plain.ravel()[::step].copy() if plain.flags.c_contiguous else plain.flat[::step]
    return plain.tobytes()


def _span_of(array: NDArray[Any]) -> tuple[int, int]:
    """The addresses of the whole array of which this is a view."""
    root = root_of(array)
    return (start := address_of(root)), start + root.nbytes


class InputCheck:
    """Compares samples of one map's inputs, from when a job is taken and when its result is given.

    Jobs may change each other's inputs, and so may a program that has waited for them. So a difference counts only
    while the map has the pool to itself, and none of its jobs has host code or writes that memory.
    """

    def __init__(self, collector: Collector, window: int) -> None:
        self._collector = collector
        self._expected_uses = collector.uses
        self._is_on = not collector.has_unfinished_jobs()
        self._written: deque[list[tuple[int, int]]] = deque(maxlen=2 * window + 1)  # By the jobs on both sides.
        # For the address of each input of the last job, the number of jobs in a row that have read it.
        self._uses: dict[int, int] = {}

    def sample(self, inputs: list[NDArray[Any]], outputs: list[NDArray[Any]], has_host_code: bool) -> Samples:
        self._is_on = self._is_on and not has_host_code
        self._written.append([_span_of(array) for array in outputs])
        checked = [array for array in inputs if self._is_on and root_of(array).flags.writeable]
        self._uses = {address: self._uses.get(address, 0) + 1 for address in map(address_of, checked)}
        samples: Samples = []
        for array in checked:
            is_quick = array.flags.c_contiguous and array.nbytes <= _MOST_CHECKED_BYTES
            is_whole = is_quick and self._uses[address_of(array)] in _WHOLLY_CHECKED_USES
            samples.append((array, is_whole, _sample_of(array, is_whole)))
        return samples

    def note_submitted(self) -> None:
        self._expected_uses += 1

    def compare(self, samples: Samples, job: str) -> None:
        for array, is_whole, sample in samples:
            if _sample_of(array, is_whole) != sample and not self._may_rightly_change(array):
                raise InputError(
                    f"an input of job '{job}' was changed before its result was taken: a map takes jobs ahead, so give "
                    "each job its own array, as with pdlb.in_(a.copy()), or pass window=1"
                )

    def _may_rightly_change(self, array: NDArray[Any]) -> bool:
        if not self._is_on or self._collector.uses != self._expected_uses:
            return True
        start, end = _span_of(array)
        return any(low < end and start < high for spans in self._written for low, high in spans)
