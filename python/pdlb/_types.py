"""NumPy's types, as the library numbers them."""

import ctypes
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native as native
from ._native import Field, InputError

# By pdlb_type.
DTYPES = [np.dtype(code) for code in ("V1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")]
BYTES = 0
_TYPES: dict[np.dtype[Any], int] = {dtype: number for number, dtype in enumerate(DTYPES)}
_TYPES |= {np.dtype(whole): _TYPES[np.dtype(part)] for whole, part in (("?", "u1"), ("c8", "f4"), ("c16", "f8"))}
_MOST_NESTED_STRUCTS = 4096


def _refuse(dtype: np.dtype[Any]) -> InputError:
    return InputError(f"a device cannot be given {dtype}: convert it with astype() to a type such as float32")


def _fields(name: str, offset: int, dtype: np.dtype[Any]) -> Iterator[Field]:
    """Nested structs are flattened, and named as in C."""
    element, shape = dtype.base, dtype.shape
    if element.subdtype is not None:
        element, shape = element.base, shape + element.shape
    if not element.isnative:
        raise _refuse(element)
    if element.fields is not None and math.prod(shape) <= _MOST_NESTED_STRUCTS:
        for position, index in enumerate(np.ndindex(*shape)):
            prefix = name + "".join(f"[{part}]" for part in index) + ("." if name else "")
            for inner in element.names or ():
                inner_type, inner_offset = element.fields[inner][:2]
                yield from _fields(prefix + inner, offset + position * element.itemsize + inner_offset, inner_type)
    elif dtype.itemsize > 0:
        number = _TYPES.get(element, BYTES)
        yield Field(name.encode(errors="replace"), offset, number, dtype.itemsize // DTYPES[number].itemsize)


@functools.lru_cache(maxsize=1024)
def native_type(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Its pdlb_type, and how many of those one element is."""
    if dtype in _TYPES:
        return _TYPES[dtype], dtype.itemsize // DTYPES[_TYPES[dtype]].itemsize
    if dtype.kind != "V" or dtype.subdtype is not None or dtype.hasobject or dtype.itemsize == 0:
        raise _refuse(dtype)
    if dtype.fields is None:
        return BYTES, dtype.itemsize
    fields = list(_fields("", 0, dtype))
    number = ctypes.c_int32()
    native.struct_type(dtype.itemsize, (Field * len(fields))(*fields), len(fields), ctypes.byref(number))
    return number.value, 1


@functools.lru_cache(maxsize=1024)
def describe_element(dtype: np.dtype[Any]) -> tuple[int, int, int, bool]:
    """Its native type in either byte order, its bytes, and whether those are in the other order."""
    is_swapped = not dtype.isnative and dtype.kind != "V"
    return *native_type(dtype.newbyteorder() if is_swapped else dtype), dtype.itemsize, is_swapped
