"""What runs for every job, compiled from src/frontend/python. It calls the library as _native.py does."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from ._arguments import Memory
from ._arrays import Layout
from ._pickling import Call

_M = TypeVar("_M", bound=MemoryBase)
_F = TypeVar("_F", bound=FutureBase)

INTERFACE: int  # It changes with this file.

def address_of(array: NDArray[Any], /) -> int: ...
def root_of(array: NDArray[Any], /) -> NDArray[Any]:
    """The array that is no view of another."""

class MemoryBase:
    """While it exists, NumPy refuses to resize the array's memory, and an mmap refuses to close."""

    array: NDArray[Any]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    _arg: bytes
    _kind: int
    _layout: Layout | None  # None if a kernel can take it as it lies.
    _place: Hashable  # Equal for the arguments that are one buffer.

    @classmethod
    def _borrow(
        cls: type[_M],
        kind: int,
        array: NDArray[Any],
        describe_element: Callable[[np.dtype[Any]], tuple[int, int, int, bool]],
        layout_of: Callable[[NDArray[Any], int], Layout],
        /,
    ) -> _M: ...

@final
class Draft:
    """A pdlb_job, and its loan: what must live until the job has ended."""

    objects: list[object]
    buffers: dict[Hashable, Memory]  # For each place, the first argument that writes it, or else the first of all.
    is_submitted: bool
    _as_parameter_: int | None

    def __new__(cls, program: int | None, /) -> Draft: ...
    def pack(self, arguments: tuple[Any, ...], pack_other: Callable[[Any], bytes], /) -> bytes:
        """An array of pdlb_arg. It adds each Memory to the loan.

        It packs floats, integers that fit an int64_t, and Memory until one is strided. `pack_other` gets the rest.
        """

    def launch(self, kernel: bytes, range: bytes, args: bytes, /) -> None: ...
    def release(self) -> int | None:
        """Hands the pdlb_job over."""

    def end_loan(self) -> None: ...
    def reachable_outputs(self, calls: list[Call], /) -> set[Memory]:
        """Its `out` and `inout` arguments, less temporaries such as pdlb.out(np.empty_like(a))."""

@final
class Handle:
    """A pdlb_handle, which is detached with the last reference."""

    _as_parameter_: int

    def read_result(
        self,
    ) -> tuple[str, int, str, str, bool, float, float, dict[str, float], list[tuple[str, int, list[int], bytes]]]:
        """The fields of a JobResult, once a queue has seen the job end. A value is a name, type, shape and data."""

class FutureBase:
    """The fields of a future that a queue sets."""

    _handle: Handle
    _draft: Draft | None  # None for a job of a job file, and once the job is done.
    _state: str
    _outputs: list[NDArray[Any]] | None
    _has_condition: bool  # Until then, nothing can be waiting for it.

@final
class Queue(Generic[_F]):
    """Makes the futures of a pool's jobs, without calling their `__init__`, and completes them."""

    unfinished: set[_F]

    def __new__(cls, future_type: type[_F], /) -> Queue[_F]: ...
    def try_submit(self, pool: int | None, draft: Draft, /) -> _F | None:
        """None if that would have to wait. It keeps the interpreter lock."""

    def watch(self, handle: int, draft: Draft | None, /) -> _F:
        """Takes over the handle of a job that has been submitted."""

    def complete(self, seconds: float, complete_other: Callable[[_F, bool], None], /) -> None:
        """Waits that long for jobs to end, and completes their futures in that order.

        For a job that is done, it sets `_outputs` and ends the loan. That completes a future which has no condition.
        `complete_other` gets the others, with whether the job is done.
        """
