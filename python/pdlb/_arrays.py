"""Where a NumPy array's elements lie, and how they are kept there."""

import contextlib
import ctypes
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native as native

# The pointer to an array's data follows the object's header in NumPy's binary interface.
_DATA_OFFSET = object.__basicsize__
_pointer_at = ctypes.c_size_t.from_address


def address_of(array: NDArray[Any]) -> int:
    """The same as `array.ctypes.data`, in a tenth of the time."""
    return _pointer_at(id(array) + _DATA_OFFSET).value


def root_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array that is no view of another."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def hold(root: NDArray[Any]) -> object:
    """While the result exists, NumPy refuses to resize the array's memory, and an mmap refuses to close."""
    if root.base is not None:
        with contextlib.suppress(TypeError, ValueError, BufferError):  # Not every owner of memory offers a buffer.
            return memoryview(root.base)  # type: ignore[arg-type]
    return weakref.ref(root)


class Layout(NamedTuple):
    """An array that a kernel cannot take as it lies."""

    first: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, array: NDArray[Any], parts: int) -> "Layout":
        """Each element has that many numbers. Those in the other byte order get an axis that runs backwards."""
        if array.dtype.isnative:
            return cls(address_of(array), array.shape, array.strides)
        size = array.itemsize // parts
        return cls(address_of(array) + size - 1, (*array.shape, parts, size), (*array.strides, size, -1))

    def to_native(self) -> object:
        count = len(self.shape)
        shape, strides = (ctypes.c_size_t * count)(*self.shape), (ctypes.c_ssize_t * count)(*self.strides)
        return ctypes.byref(native.Strides(count, shape, strides))


def may_share_elements(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return bool(np.may_share_memory(one, other, max_work=1_000_000))  # type: ignore[arg-type]
