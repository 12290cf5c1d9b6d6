"""Tells by reference counts which of a job's written arrays the program can still reach."""

import itertools
import sys
from collections import Counter
from typing import Any

from ._arguments import Memory
from ._job import Job
from ._native import ARG_IN


def _count_references(items: list[Any]) -> list[int]:
    return [sys.getrefcount(item) for item in items]


_OF_COUNTING = _count_references([object()])[0]  # It differs between releases of Python.


def _links(memory: Memory) -> list[Any]:
    """From the Memory to the array that owns its elements. An array's base is never another view."""
    base = memory.array.base
    return [memory, memory.array] if base is None else [memory, memory.array, base]


def _census(job: Job) -> tuple[list[Any], Counter[int]]:
    """The objects that lead to the job's written memory, and by id the references that the job has to each."""
    draft = job._draft
    written = {id(item): item for item in draft.objects if isinstance(item, Memory) and item._kind != ARG_IN}
    objects = {id(link): link for memory in written.values() for link in _links(memory)}
    references = {(id(a), id(b)) for memory in written.values() for a, b in itertools.pairwise(_links(memory))}
    own = Counter(target for _, target in references)
    own.update(map(id, itertools.chain(draft.objects, draft.buffers.values(), *(call[1] for call in job._calls))))
    return list(objects.values()), own


def reachable_outputs(job: Job) -> list[Memory]:
    """Its `out` and `inout` arguments, less temporaries such as pdlb.out(np.empty_like(a))."""
    objects, own = _census(job)
    counts = _count_references(objects)
    held = {id(item) for item, count in zip(objects, counts, strict=True) if count - _OF_COUNTING != own[id(item)]}

    def is_reachable(links: list[Any]) -> bool:
        owns_elements = getattr(getattr(links[-1], "flags", None), "owndata", False)
        return not owns_elements or not held.isdisjoint(map(id, links))

    return [item for item in objects if isinstance(item, Memory) and is_reachable(_links(item))]
