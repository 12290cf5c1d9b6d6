"""pdlb.h, as ctypes sees it. The calls that every job needs are in _core instead."""

import ctypes
import operator
import os
import struct
import sys
from collections.abc import Callable, Iterable, Mapping
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NoReturn, SupportsIndex, TypeVar

import numpy as np

StrPath = str | os.PathLike[str]
T = TypeVar("T")

ERROR_INPUT, ERROR_MEMORY = -2, -3
ARG_IN, ARG_OUT, ARG_INOUT, ARG_INTEGER, ARG_REAL, ARG_VALUE, ARG_LOCAL, ARG_SCRATCH, ARG_SHARED = range(1, 10)
ARG_NULL, ARG_SAMPLER = 10, 11
SAMPLER_LINEAR, SAMPLER_NORMALIZED = 8, 16
POOL_NO_LEARNING = 1
POOL_ISOLATED = 2
POOL_NO_TUNING = 4
PICKLE_FORM = 1

_DEBIAN_PACKAGE = "/usr/lib/python3/dist-packages/pdlb"


class Error(Exception):
    """The base of pdlb's errors."""


class InputError(Error, ValueError):
    """A call, an option or a file is wrong. The message names the place and the fix."""


# Each job needs a few of these, and ctypes would take several times as long to make them.
ARG = struct.Struct("iiNN")  # A pdlb_arg: its kind, type, count and pointer.
RANGE = struct.Struct("10N")


class Strides(ctypes.Structure):
    _fields_ = (("dimensions", c_size_t), ("shape", POINTER(c_size_t)), ("strides", POINTER(ctypes.c_ssize_t)))


class Field(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("offset", c_size_t), ("type", c_int32), ("count", c_size_t))


Strings = POINTER(c_char_p)
HostFunction = ctypes.CFUNCTYPE(c_int, c_void_p)
WarningFunction = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


class Options(ctypes.Structure):
    def __init__(self, **fields: object) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class BuildOptions(Options):
    _fields_ = (("struct_size", c_size_t), ("defines", Strings), ("include", Strings), ("options", c_char_p))


class JobFileOptions(Options):
    _fields_ = (("struct_size", c_size_t), ("set", Strings), ("out", c_char_p))


class PoolOptions(Options):
    _fields_ = (
        ("struct_size", c_size_t),
        ("devices", Strings),
        ("policy", c_char_p),
        ("memory_bytes", c_size_t),
        ("model", c_char_p),
        ("max_unfinished", c_size_t),
        ("flags", c_uint64),
        ("on_warning", WarningFunction),
        ("user", c_void_p),
    )


class Device(ctypes.Structure):
    _fields_ = (
        ("id", c_char_p),
        ("name", c_char_p),
        ("platform", c_char_p),
        ("is_gpu", c_int32),
        ("compute_units", c_uint32),
        ("memory_bytes", c_size_t),
    )


class DeviceList(ctypes.Structure):
    _fields_ = (("devices", POINTER(POINTER(Device))), ("count", c_size_t))


def _load() -> ctypes.CDLL:
    beside = Path(__file__).with_name("libpdlb.so.0")
    folders = sys.modules[__name__.rpartition(".")[0]].__path__
    if not beside.exists():  # pip has compiled nothing, so the .deb's library and _core serve.
        folders.append(_DEBIAN_PACKAGE)
    try:
        if not any(Path(folder, "_core.abi3.so").exists() for folder in folders):
            raise OSError("_core.abi3.so, which the target pdlb-python builds, is missing")
        return ctypes.CDLL(str(beside) if beside.exists() else beside.name)
    except OSError as error:
        raise ImportError(f"pdlb cannot load its library, which docs/install.md says how to get: {error}") from None


_library = _load()
_library_under_lock = ctypes.PyDLL(_library._name, handle=_library._handle)


def raise_error(code: int, message: bytes) -> NoReturn:
    raise {ERROR_INPUT: InputError, ERROR_MEMORY: MemoryError}.get(code, Error)(decode(message))


def _check(code: int, *_: object) -> int:
    if code < 0:
        raise_error(code, _last_error())
    return code


def _declare(library: ctypes.CDLL, name: str, parameters: Iterable[Any], returns: Any) -> Callable[..., Any]:
    function: Any = library["pdlb_" + name]
    function.argtypes = parameters
    function.restype = returns
    if returns is c_int:
        function.errcheck = _check
    return function  # type: ignore[no-any-return]


def _slow(name: str, *parameters: Any, returns: Any = c_int) -> Callable[..., Any]:
    """A function that may wait, and so releases the interpreter lock."""
    return _declare(_library, name, parameters, returns)


def _quick(name: str, *parameters: Any, returns: Any = c_int) -> Callable[..., Any]:
    """A function that keeps the interpreter lock: to take it back can cost milliseconds."""
    return _declare(_library_under_lock, name, parameters, returns)


_P = c_void_p
_version = _quick("version", returns=c_char_p)
_last_error = _quick("last_error", returns=c_char_p)
fail = _quick("fail", c_char_p, returns=None)
struct_type = _quick("struct_type", c_size_t, _P, c_size_t, _P)
shared_create = _quick("shared_create", c_int32, _P, c_size_t, _P, _P, _P)
shared_create_strided = _quick("shared_create_strided", c_int32, _P, c_size_t, _P, _P, _P, _P)
shared_destroy = _slow("shared_destroy", _P, returns=None)
program_from_files = _slow("program_from_files", _P, _P, _P)
program_from_source = _slow("program_from_source", c_char_p, _P, _P)
program_to_bytes = _quick("program_to_bytes", _P, _P, _P)
program_from_bytes = _quick("program_from_bytes", c_char_p, c_size_t, _P)
program_destroy = _quick("program_destroy", _P, returns=None)
job_name = _quick("job_name", _P, c_char_p)
job_device = _quick("job_device", _P, c_char_p)
job_timeout = _quick("job_timeout", _P, c_double)
job_after = _quick("job_after", _P, _P)
job_scratch = _quick("job_scratch", _P, c_int32, c_size_t, _P)
job_keep = _quick("job_keep", _P, _P, _P)
job_strided = _quick("job_strided", _P, _P, _P, _P)
job_image = _quick("job_image", _P, _P, c_size_t, c_size_t, c_int)
job_fill = _quick("job_fill", _P, _P, _P)
job_copy = _quick("job_copy", _P, _P, _P)
job_swap = _quick("job_swap", _P, _P, _P)
job_split = _quick("job_split", _P, c_size_t, _P, c_size_t, c_size_t)
job_host = _quick("job_host", _P, HostFunction, _P, _P, c_size_t)
job_begin_while = _quick("job_begin_while", _P, HostFunction, _P, c_size_t, _P, c_size_t)
job_end_while = _quick("job_end_while", _P)
list_devices = _slow("list_devices", _P, _P)
device_list_destroy = _quick("device_list_destroy", _P, returns=None)
pool_create = _slow("pool_create", _P, _P)
pool_destroy = _slow("pool_destroy", _P, returns=None)
pool_wait_until_open = _slow("pool_wait_until_open", _P)
pool_submit_many = _slow("pool_submit_many", _P, _P, c_size_t, _P)
pool_submit_file = _slow("pool_submit_file", _P, c_char_p, _P, _P, _P)
pool_cancel_all = _slow("pool_cancel_all", _P)
pool_wait_for_room = _slow("pool_wait_for_room", _P, c_double)
pool_abort = _slow("pool_abort", _P)
pinned_create = _slow("pinned_create", _P, c_size_t, c_size_t, _P)
pinned_data = _quick("pinned_data", _P, returns=_P)
pinned_destroy = _slow("pinned_destroy", _P, returns=None)
handle_name = _quick("handle_name", _P, returns=c_char_p)
handle_wait_for = _quick("handle_wait_for", _P, c_double)
handle_cancel = _slow("handle_cancel", _P)
report_create = _quick("report_create", _P, _P)
report_text = _slow("report_text", _P, c_char_p, _P)
report_destroy = _quick("report_destroy", _P, returns=None)

free = ctypes.CFUNCTYPE(None, _P)(("free", ctypes.CDLL(None)))


class Owned:
    """One of the library's objects, destroyed with the last reference. A call that it is passed to holds one."""

    __slots__ = ("__weakref__", "_as_parameter_", "_destroy", "needs")

    def __init__(self, pointer: int | None, destroy: Callable[..., None]) -> None:
        self._as_parameter_ = pointer
        self._destroy = destroy
        self.needs: list[object] = []  # What must outlive it.

    @classmethod
    def create(cls, create: Callable[..., int], destroy: Callable[..., None], *arguments: object) -> "Owned":
        """Calls a function whose last parameter receives a new object."""
        pointer = c_void_p()
        create(*arguments, ctypes.byref(pointer))
        return cls(pointer.value, destroy)

    def __del__(self) -> None:
        self._destroy(self._as_parameter_)

    def __reduce__(self) -> NoReturn:
        raise TypeError("this object belongs to a pool of this process, so it cannot be copied or pickled")


def expect(value: object, kind: type[T], what: str) -> T:
    """ctypes would take a string or a number for a pointer."""
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be a pdlb.{kind.__name__}, not {type(value).__name__}")
    return value


def check_pickle(form: int) -> None:
    if form != PICKLE_FORM:
        raise InputError("a later release of pdlb made this pickle: install that")


def version() -> str:
    return decode(_version())


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def encode(text: StrPath) -> bytes:
    encoded = text.encode() if type(text) is str and text.isascii() else os.fsencode(text)
    if 0 in encoded:
        raise InputError(f"{text!r:.60} has a NUL character in it")
    return encoded


def strings(items: StrPath | Iterable[StrPath]) -> "ctypes.Array[c_char_p]":
    """A list that ends with NULL. One string or path is a list of one."""
    encoded = [encode(item) for item in ([items] if isinstance(items, str | os.PathLike) else items)]
    return (c_char_p * (len(encoded) + 1))(*encoded)


def assignments(values: Mapping[str, object] | None) -> "ctypes.Array[c_char_p]":
    """A list of NAME=VALUE. Neither OpenCL C nor a job file knows True."""
    pairs = (values or {}).items()
    return strings(f"{name}={int(value) if isinstance(value, bool | np.bool_) else value}" for name, value in pairs)


def size(value: SupportsIndex, what: str) -> int:
    """A size_t, which ctypes would wrap round in silence."""
    number = operator.index(value)
    if not 0 <= number < 2**63:
        raise InputError(f"{what} cannot be {number}")
    return number
