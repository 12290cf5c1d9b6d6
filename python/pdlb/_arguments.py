"""What a kernel can be given."""

import contextlib
import math
import weakref
from collections.abc import Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native as native
from ._native import Arg, InputError, Owned
from ._types import BYTES, DTYPES, native_type

Shape = SupportsIndex | Sequence[SupportsIndex]


def extents(shape: Shape, what: str) -> list[int]:
    return [native.size(extent, what) for extent in (shape if isinstance(shape, Sequence) else [shape])]


def describe(kind: int, dtype: DTypeLike, shape: Shape) -> Arg:
    """An argument of that many elements, counted in the scalars or the structs that OpenCL sees."""
    number, parts = native_type(np.dtype(dtype))
    return Arg(kind, number, native.size(math.prod(extents(shape, "an extent")) * parts, "a number of elements"))


class _Described:
    def __init__(
        self, arg: Arg, dtype: np.dtype[Any] = DTYPES[BYTES], owner: object = None, written: object = None
    ) -> None:
        if not isinstance(arg, Arg):
            raise TypeError(f"pdlb.{type(self).__name__} cannot be made directly. {self.__doc__}")
        self._arg = arg
        self._dtype = dtype
        self._owner = owner  # Of what `_arg` points to.
        self._written = written  # Of memory that jobs may change: it lives no longer than that memory does.

    def __copy__(self) -> "_Described":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("pdlb's arguments cannot be deep-copied or pickled: do that to their arrays")


class Memory(_Described):
    """An array as a job uses it. Made by `in_`, `out` and `inout`."""


class Local(_Described):
    """A work-group's local memory. Made by `local`."""


class Scratch(_Described):
    """A buffer that exists only on the device, for one job. Made by `Job.scratch`."""


class Shared(_Described):
    """Data for many jobs, which goes to each device once. Made by `shared`, which is read-only, and `Job.keep`."""


Buffer = Memory | Scratch | Shared
Number = int | float | complex | np.number[Any] | np.bool_
Argument = Buffer | Local | Number | tuple[Number, ...] | np.void | bytes | None


def _point_to(kind: int, array: NDArray[Any]) -> Arg:
    if not isinstance(array, np.ndarray) or hasattr(array, "mask"):
        raise TypeError(f"a job's memory must be a plain NumPy array, not {type(array).__name__}")
    if not array.flags.c_contiguous:
        raise InputError("the array is not contiguous in C order, and is never copied: use np.ascontiguousarray()")
    if kind in (native.ARG_OUT, native.ARG_INOUT) and not array.flags.writeable:
        raise InputError("the array is read-only: pass it with in_(), or pass a copy")
    arg = describe(kind, array.dtype, array.size)
    arg.pointer = array.ctypes.data
    return arg


def _root_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array that is no view of another."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _hold(array: NDArray[Any]) -> object:
    """While the result exists, NumPy refuses to resize the array's memory, and an mmap refuses to close."""
    root = _root_of(array)
    if root.base is not None:
        with contextlib.suppress(TypeError, ValueError, BufferError):  # Not every owner of memory offers a buffer.
            return array, memoryview(root.base)  # type: ignore[arg-type]
    return array, weakref.ref(root)


def _borrow(kind: int, array: NDArray[Any]) -> Memory:
    return Memory(_point_to(kind, array), array.dtype, _hold(array), None if kind == native.ARG_IN else _root_of(array))


def in_(array: NDArray[Any]) -> Memory:
    """Read, and never changed: a kernel that writes to it writes to a copy."""
    return _borrow(native.ARG_IN, array)


def out(array: NDArray[Any]) -> Memory:
    """Written. Elements that the job does not write keep their values."""
    return _borrow(native.ARG_OUT, array)


def inout(array: NDArray[Any]) -> Memory:
    """Read and written."""
    return _borrow(native.ARG_INOUT, array)


def local(shape: Shape, dtype: DTypeLike) -> Local:
    """Local memory for each work-group."""
    return Local(describe(native.ARG_LOCAL, dtype, shape), np.dtype(dtype))


def shared(array: NDArray[Any]) -> Shared:
    """Shares an array, which only jobs may change while the result is in use."""
    arg = _point_to(native.ARG_IN, array)
    data = Owned.create(native.shared_create, native.shared_destroy, arg.type, arg.pointer, arg.count, None, None)
    data.needs.append(_hold(array))
    return as_shared(data, array.dtype)


def as_shared(data: Owned, dtype: np.dtype[Any], is_kept: bool = False) -> Shared:
    return Shared(Arg(native.ARG_SHARED, pointer=data._as_parameter_), dtype, data, data if is_kept else None)


def written_owners(loan: list[object]) -> list[object]:
    """The objects that own the memory which a job may write: arrays that are no views, and kept buffers."""
    return [item._written for item in loan if isinstance(item, _Described) and item._written is not None]


def _exact_array(argument: object) -> NDArray[Any]:
    """NumPy makes floats of integers that share no type, such as 2**63 and 1, and so rounds them."""
    value = np.array(argument)
    if value.dtype.kind == "f" and isinstance(argument, tuple):
        parts = [part.item() if isinstance(part, np.generic) else part for part in np.array(argument, object).flat]
        if parts == value.ravel().tolist() or not all(part % 1 == 0 for part in parts):
            return value
        integers = [int(part) for part in parts]
        for dtype in np.dtype(np.int64), np.dtype(np.uint64):
            if np.iinfo(dtype).min <= min(integers) and max(integers) <= np.iinfo(dtype).max:
                return np.array(integers, dtype)
    if value.dtype.hasobject:
        raise InputError(f"{argument!r} does not fit any of OpenCL's types")
    return value


def to_native(argument: Argument, loan: list[object]) -> Arg:
    """Adds to `loan` whatever the result points to."""
    if isinstance(argument, _Described):
        loan.append(argument)
        return argument._arg
    if isinstance(argument, float):
        return Arg(native.ARG_REAL, count=1, real=argument)
    if isinstance(argument, int) and -(2**63) <= argument < 2**63:
        return Arg(native.ARG_INTEGER, count=1, integer=argument)
    if argument is None:
        return Arg(native.ARG_NULL)
    if isinstance(argument, bytes):
        value = np.frombuffer(argument, DTYPES[BYTES])
    elif isinstance(argument, int | complex | tuple | np.generic):
        value = _exact_array(argument)
    else:
        raise TypeError(
            f"a kernel cannot be given {type(argument).__name__}: pass an array as pdlb.in_(a), pdlb.out(a) or "
            "pdlb.inout(a), and a vector as a tuple"
        )
    loan.append(value)
    return _point_to(native.ARG_VALUE, value)
