"""Where a NumPy array's elements lie."""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native as native
from ._core import address_of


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
