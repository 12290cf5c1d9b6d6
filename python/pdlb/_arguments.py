"""What a kernel can be given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native as native
from ._native import Arg, InputError, Owned

Shape = SupportsIndex | Sequence[SupportsIndex]

# By pdlb_type.
DTYPES = [np.dtype(code) for code in ("V1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")]
_BYTES = 0
_TYPES: dict[np.dtype[Any], int] = {dtype: number for number, dtype in enumerate(DTYPES)}
_TYPES |= {np.dtype(whole): _TYPES[np.dtype(part)] for whole, part in (("?", "u1"), ("c8", "f4"), ("c16", "f8"))}


def extents(shape: Shape, what: str) -> list[int]:
    return [native.size(extent, what) for extent in (shape if isinstance(shape, Sequence) else [shape])]


def describe(kind: int, dtype: DTypeLike, shape: Shape) -> Arg:
    """An argument of that many elements, counted in the scalars that OpenCL sees."""
    element = np.dtype(dtype)
    is_struct = element.kind == "V" and element.subdtype is None and element.isnative and not element.hasobject
    if element not in _TYPES and not is_struct:
        raise InputError(f"a device cannot be given {element}: convert it with astype() to a type such as float32")
    number = _TYPES.get(element, _BYTES)
    count = math.prod(extents(shape, "an extent")) * element.itemsize // DTYPES[number].itemsize
    return Arg(kind, number, native.size(count, "a number of elements"))


@dataclass(frozen=True, eq=False, repr=False)
class _Described:
    _arg: Arg
    _owner: object = None  # Of what `_arg` points to.


class Memory(_Described):
    """An array as a job uses it. Made by `in_`, `out` and `inout`."""


class Local(_Described):
    """A work-group's local memory. Made by `local`."""


class Scratch(_Described):
    """A buffer that exists only on the device, for one job. Made by `Job.scratch`."""


class Shared(_Described):
    """Read-only data for many jobs, which goes to each device once. Made by `shared` and `Job.keep`."""


Buffer = Memory | Scratch | Shared
Number = int | float | np.number[Any] | np.bool_
Argument = Buffer | Local | Number | tuple[Number, ...] | np.void | bytes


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


def in_(array: NDArray[Any]) -> Memory:
    """Read, and never changed: a kernel that writes to it writes to a copy."""
    return Memory(_point_to(native.ARG_IN, array), array)


def out(array: NDArray[Any]) -> Memory:
    """Written and not read. Elements that the job does not write end up unspecified."""
    return Memory(_point_to(native.ARG_OUT, array), array)


def inout(array: NDArray[Any]) -> Memory:
    """Read and written."""
    return Memory(_point_to(native.ARG_INOUT, array), array)


def local(shape: Shape, dtype: DTypeLike) -> Local:
    """Local memory for each work-group."""
    return Local(describe(native.ARG_LOCAL, dtype, shape))


def shared(array: NDArray[Any]) -> Shared:
    """Shares an array, which must not change while the result is in use."""
    arg = _point_to(native.ARG_IN, array)
    data = Owned.create(native.shared_create, native.shared_destroy, arg.type, arg.pointer, arg.count, None, None)
    data.needs.append(array)
    return as_shared(data)


def as_shared(data: Owned) -> Shared:
    return Shared(Arg(native.ARG_SHARED, pointer=data._as_parameter_), data)


def to_native(argument: Argument, loan: list[object]) -> Arg:
    """Adds to `loan` whatever the result points to."""
    if isinstance(argument, _Described):
        loan.append(argument)
        return argument._arg
    if isinstance(argument, float):
        return Arg(native.ARG_REAL, count=1, real=argument)
    if isinstance(argument, int) and -(2**63) <= argument < 2**63:
        return Arg(native.ARG_INTEGER, count=1, integer=argument)
    if isinstance(argument, bytes):
        value = np.frombuffer(argument, DTYPES[_BYTES])
    elif isinstance(argument, int | tuple | np.generic):
        value = np.array(argument)
        if value.dtype.hasobject:
            raise InputError(f"{argument!r} does not fit any of OpenCL's types")
    else:
        raise TypeError(
            f"a kernel cannot be given {type(argument).__name__}: pass an array as pdlb.in_(a), pdlb.out(a) or "
            "pdlb.inout(a), and a vector as a tuple"
        )
    loan.append(value)
    return _point_to(native.ARG_VALUE, value)
