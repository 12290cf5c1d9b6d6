"""What a kernel can be given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native as native
from ._arrays import Layout
from ._core import MemoryBase, address_of, root_of
from ._native import ARG, ARG_IN, ARG_INOUT, ARG_OUT, InputError, Owned
from ._types import BYTES, DTYPES, describe_element, native_type

T = TypeVar("T", bound="Described")
Shape = SupportsIndex | Sequence[SupportsIndex]
Address = Literal["clamp-to-edge", "clamp", "none", "repeat", "mirrored-repeat"]
_ADDRESSES = ("clamp-to-edge", "clamp", "none", "repeat", "mirrored-repeat")


def extents(shape: Shape, what: str) -> tuple[int, ...]:
    return tuple(native.size(extent, what) for extent in (shape if isinstance(shape, Sequence) else [shape]))


def count_elements(dtype: DTypeLike, shape: Shape) -> tuple[int, int]:
    """The pdlb_type, and how many of those scalars or structs OpenCL sees."""
    number, parts = native_type(np.dtype(dtype))
    return number, native.size(math.prod(extents(shape, "an extent")) * parts, "a number of elements")


class Described:
    """The base of the arguments that pdlb makes. Each has the `shape` and the `dtype` of its elements."""

    __slots__ = ()

    _arg: bytes  # A pdlb_arg.
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __init__(self, *_: object) -> None:
        raise TypeError(f"pdlb.{type(self).__name__} cannot be made directly. {self.__doc__}")

    @classmethod
    def _make(cls: type[T], arg: bytes, dtype: DTypeLike, shape: Shape) -> T:
        made = cls.__new__(cls)
        made._arg, made.dtype, made.shape = arg, np.dtype(dtype), extents(shape, "an extent")
        return made

    def __copy__(self) -> "Described":
        return self


class Memory(Described, MemoryBase):
    """An array as a job uses it. Made by `in_`, `out` and `inout`."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return {ARG_IN: in_, ARG_OUT: out, ARG_INOUT: inout}[self._kind], (self.array,)


class Local(Described):
    """A work-group's local memory. Made by `local`."""

    __slots__ = ("_arg", "dtype", "shape")

    def __reduce__(self) -> tuple[Any, ...]:
        return local, (self.shape, self.dtype)


class Scratch(Described):
    """A buffer that exists only on the device, for one job. Made by `Job.scratch`."""

    __slots__ = ("_arg", "dtype", "shape")

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a scratch buffer can be copied or pickled only as a part of its job")


class Shared(Described):
    """Data for many jobs, which goes to each device once. Made by `shared`, `Job.keep` and `Pool.upload`."""

    __slots__ = ("_arg", "_array", "_data", "dtype", "shape")

    _data: Owned
    _array: NDArray[Any] | None  # None for a kept buffer.

    def __reduce__(self) -> tuple[Any, ...]:
        if self._array is None:
            raise TypeError("a kept buffer stays in its pool, so it cannot be pickled: pickle pool.download(buffer)")
        return shared, (self._array,)


Buffer = Memory | Scratch | Shared


@dataclass(frozen=True)
class Image:
    """A buffer as an image2d_t. Made by `image`."""

    buffer: Buffer
    integer: bool


@dataclass(frozen=True)
class Sampler:
    """How a kernel reads an image. Made by `sampler`."""

    flags: int


Number = int | float | complex | np.number[Any] | np.bool_
Argument = Buffer | Local | Image | Sampler | Number | tuple[Number, ...] | np.void | bytes | None


_borrow, _layout_of = Memory._borrow, Layout.of


def in_(array: NDArray[Any]) -> Memory:
    """Read, and never changed: a kernel that writes to it writes to a copy."""
    return _borrow(ARG_IN, array, describe_element, _layout_of)


def out(array: NDArray[Any]) -> Memory:
    """Written. Elements that the job does not write keep their values."""
    return _borrow(ARG_OUT, array, describe_element, _layout_of)


def inout(array: NDArray[Any]) -> Memory:
    """Read and written."""
    return _borrow(ARG_INOUT, array, describe_element, _layout_of)


def local(shape: Shape, dtype: DTypeLike) -> Local:
    """Local memory for each work-group."""
    return Local._make(ARG.pack(native.ARG_LOCAL, *count_elements(dtype, shape), 0), dtype, shape)


def shared(array: NDArray[Any]) -> Shared:
    """Shares an array, which only jobs may change while the result is in use."""
    memory = in_(array)
    _, number, count, first = ARG.unpack(memory._arg)
    if memory._layout is None:
        data = Owned.create(native.shared_create, native.shared_destroy, number, first, count, None, None)
    else:
        strides = memory._layout.to_native()
        create = native.shared_create_strided
        data = Owned.create(create, native.shared_destroy, number, first, count, strides, None, None)
    data.needs.append(memory)
    return as_shared(data, memory, array)


def as_shared(data: Owned, like: Described, array: NDArray[Any] | None = None) -> Shared:
    made = Shared._make(ARG.pack(native.ARG_SHARED, BYTES, 0, data._as_parameter_), like.dtype, like.shape)
    made._data, made._array = data, array
    return made


def image(buffer: Buffer, *, integer: bool = False) -> Image:
    """For a kernel that takes an image2d_t. The buffer's shape is (height, width), or (height, width, channels).

    With `integer`, channels of 8 or 16 bits are read as they are, and not as fractions.
    """
    if not isinstance(buffer, Buffer):
        raise TypeError(f"an image is made of a buffer, such as pdlb.in_(a), not of {type(buffer).__name__}")
    if len(buffer.shape) not in (2, 3):
        raise InputError(f"an image's shape is (height, width) or (height, width, channels), not {buffer.shape}")
    return Image(buffer, bool(integer))


def sampler(
    filter: Literal["nearest", "linear"] = "nearest", *, normalized: bool = False, address: Address = "clamp-to-edge"
) -> Sampler:
    """With `normalized`, coordinates run from 0 to 1, and not in pixels. `address` says what lies outside the image."""
    if filter not in ("nearest", "linear"):
        raise InputError(f"a sampler's filter is 'nearest' or 'linear', not {filter!r}")
    if address not in _ADDRESSES:
        raise InputError(f"a sampler's address is one of {', '.join(_ADDRESSES)}, not {address!r}")
    linear = native.SAMPLER_LINEAR if filter == "linear" else 0
    return Sampler(_ADDRESSES.index(address) | linear | (native.SAMPLER_NORMALIZED if normalized else 0))


def written_owners(loan: list[object]) -> list[object]:
    """The objects that own the memory which a job may write: arrays that are no views, and kept buffers."""
    arrays = [root_of(item.array) for item in loan if isinstance(item, Memory) and item._kind != ARG_IN]
    return [*arrays, *(item._data for item in loan if isinstance(item, Shared) and item._array is None)]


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


def pack_value(argument: object, loan: list[object]) -> bytes:
    """A pdlb_arg for anything but a buffer or a plain number. Adds to `loan` whatever that points to."""
    if argument is None:
        return ARG.pack(native.ARG_NULL, BYTES, 0, 0)
    if isinstance(argument, Sampler):
        return ARG.pack(native.ARG_SAMPLER, BYTES, 0, argument.flags)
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
    number, parts = native_type(value.dtype)
    return ARG.pack(native.ARG_VALUE, number, value.size * parts, address_of(value))
